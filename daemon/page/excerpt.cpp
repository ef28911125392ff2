#include "daemon/page/excerpt.hpp"

#include <zlib.h>
#include <cereal/external/base64.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <numeric>

#include "core/error.hpp"
#include "core/pair_order.hpp"
#include "core/prefetch.hpp"

namespace lacuna::daemon::page {
namespace {

using pipeline::Reading;
using pipeline::SeriesPoint;

// Values are sent as steps of their natural logarithm. assets/excerpt.js decodes them with the same
// constants.
constexpr double lowest_log = -40;
constexpr double levels_per_log = 1024;

// Whole numbers, each as its difference from the one before: zigzag, then seven bits a byte.
class Column {
 public:
  void add(std::int64_t number) {
    const std::int64_t step = number - std::exchange(previous_, number);
    auto rest = static_cast<std::uint64_t>(step < 0 ? -2 * step - 1 : 2 * step);
    for (; rest >= 128; rest /= 128) bytes_ += static_cast<char>(128 + rest % 128);
    bytes_ += static_cast<char>(rest);
  }

  // Noisy numbers have no repeats worth searching for but runs: the gain is in coding their sizes.
  std::string packed() {
    constexpr int memory_level = 8;
    z_stream stream{};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS, memory_level, Z_RLE) != Z_OK)
      throw Error("there is not enough memory to compress the page's data");
    const std::unique_ptr<z_stream, decltype(&deflateEnd)> owner(&stream, deflateEnd);
    std::string deflated(deflateBound(&stream, bytes_.size()), '\0');
    stream.next_in = reinterpret_cast<Bytef*>(bytes_.data());
    stream.avail_in = bytes_.size();
    stream.next_out = reinterpret_cast<Bytef*>(deflated.data());
    stream.avail_out = deflated.size();
    deflate(&stream, Z_FINISH);
    return base64(std::string_view(deflated).substr(0, stream.total_out));
  }

 private:
  std::int64_t previous_ = 0;
  std::string bytes_;
};

// Level 0 stands for zero.
std::int64_t level_of(float value) {
  if (value <= 0 || !std::isfinite(value)) return 0;
  return std::max(1L, std::lround((std::log(double{value}) - lowest_log) * levels_per_log));
}

// Rounded down, so that no score seems to reach a threshold that it missed.
std::int64_t tenths_of(float score) {
  return score > 0 ? static_cast<std::int64_t>(std::min(score, 1e12F) * 10) : 0;
}

std::int64_t percent_of(float share) {
  return share > 0 ? std::lround(std::min(share, 1.F) * 100) : 0;
}

std::int64_t number_of(NodeId node) {
  return node == any_node ? -1 : static_cast<std::int64_t>(index_of(node));
}

// Series by series, since a reading is most like the one before it in time, and then like its own forecast.
void write_columns(pipeline::JsonWriter& json, const std::deque<SeriesPoint>& points, std::size_t nodes,
                   BinIndex first_bin) {
  constexpr std::array titles{"origin", "destination", "bin",   "expected", "observed",
                              "low",    "high",        "score", "estimated"};
  std::array<Column, titles.size()> columns;
  std::vector<std::uint32_t> places(points.size());
  std::iota(places.begin(), places.end(), 0);
  const auto pair_at = [&](std::uint32_t place) { return points[place].reading.pair; };
  places = sorted_by_pair(std::move(places), nodes, pair_at);
  for (std::size_t at = 0; at < places.size(); ++at) {
    constexpr std::size_t lead = 8;  // a series has its readings a whole bin apart
    prefetch(points[places[std::min(at + lead, places.size() - 1)]]);
    const auto& [bin, reading] = points[places[at]];
    const std::int64_t expected = level_of(reading.expected);
    const std::array<std::int64_t, titles.size()> row{number_of(reading.pair.origin),
                                                      number_of(reading.pair.destination),
                                                      bin - first_bin,
                                                      expected,
                                                      level_of(reading.observed) - expected,
                                                      level_of(reading.low) - expected,
                                                      level_of(reading.high) - expected,
                                                      tenths_of(reading.score),
                                                      percent_of(reading.estimated_share)};
    for (std::size_t index = 0; index < row.size(); ++index) columns[index].add(row[index]);
  }
  json.member("count", points.size()).key("columns").begin_object();
  for (std::size_t index = 0; index < titles.size(); ++index)
    json.member(titles[index], columns[index].packed());
  json.end_object();
}

}  // namespace

std::string base64(std::string_view bytes) {
  return cereal::base64::encode(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

Pair Excerpt::pair_named(std::string_view origin, std::string_view destination) {
  return {nodes_.intern(origin), nodes_.intern(destination)};
}

void Excerpt::begin_bin(const pipeline::BinReport& report) {
  bin_ = report.bin;
  if (!first_bin_) first_bin_ = bin_;
  if (bin_nodes_ && *bin_nodes_ == *report.nodes) return;
  bin_nodes_ = report.nodes;
  numbering_.clear();
  for (const std::string& name : *bin_nodes_) numbering_.push_back(nodes_.intern(name));
}

Pair Excerpt::renumbered(Pair pair) const {
  const auto node = [this](NodeId id) { return id == any_node ? any_node : numbering_.at(index_of(id)); };
  return {node(pair.origin), node(pair.destination)};
}

void Excerpt::add(Measure measure, Reading reading) {
  reading.pair = renumbered(reading.pair);
  points_[measure].push_back({bin_, reading});
}

void Excerpt::write(pipeline::JsonWriter& json) {
  const BinIndex first_bin = first_bin_.value_or(BinIndex{});
  json.begin_object()
      .member("start", grid_.start_of(first_bin))
      .member("bin_seconds", to_seconds(grid_.width))
      .list("nodes", *nodes_.names(), [&](const std::string& name) { json.value(name); });
  json.key("measures").begin_object();
  for (const auto& [measure, points] : points_) {
    write_columns(json.key(name_of(measure)).begin_object(), points, nodes_.size(), first_bin);
    json.end_object();
  }
  json.end_object().end_object();
}

}  // namespace lacuna::daemon::page
