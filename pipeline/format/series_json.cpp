#include "pipeline/format/series_json.hpp"

#include "pipeline/format/json_writer.hpp"

namespace lacuna::pipeline {

std::string to_json(const SeriesName& name, std::span<const SeriesPoint> points, BinGrid grid,
                    std::optional<BinIndex> next) {
  JsonWriter json;
  json.begin_object()
      .member("origin", name.origin)
      .member("destination", name.destination)
      .member("measure", name_of(name.measure))
      .member("bin_seconds", to_seconds(grid.width))
      .list("time", points, [&](const SeriesPoint& point) { json.value(grid.start_of(point.bin)); });
  const auto column = [&](std::string_view title, float Reading::* value) {
    json.list(title, points, [&](const SeriesPoint& point) { json.value(point.reading.*value); });
  };
  column("observed", &Reading::observed);
  column("estimated", &Reading::estimated_share);
  column("expected", &Reading::expected);
  column("low", &Reading::low);
  column("high", &Reading::high);
  column("score", &Reading::score);
  if (next) json.member("next", grid.start_of(*next));
  return json.end_object().take();
}

}  // namespace lacuna::pipeline
