#include "daemon/inputs/posts/post_input.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "daemon/api/parameters.hpp"
#include "daemon/inputs/flows/flow_input.hpp"
#include "daemon/inputs/inputs.hpp"
#include "ingest/recordings/flow_log_reader.hpp"
#include "pipeline/format/json_writer.hpp"
#include "pipeline/state/packing.hpp"

namespace lacuna::daemon {
namespace {

constexpr std::size_t most_posted_flows = 2'000'000;  // in one body

// Empty if the body is not a flow log.
std::optional<std::vector<wire::LoggedFlow>> read_flow_log(std::string_view body, const TimeZone& zone) {
  text::File input = text::File::from_memory("body", body);
  if (!recordings::is_flow_log(input)) return std::nullopt;
  recordings::FlowLogReader reader(input, text::TimeParser(std::nullopt, zone));
  std::vector<wire::LoggedFlow> flows;
  while (const auto flow = reader.next()) {
    if (flows.size() == most_posted_flows) {
      throw InputError("body",
                       fmt::format("holds over the limit of {} flows; send it in parts", most_posted_flows));
    }
    flows.push_back(*flow);
  }
  return flows;
}

}  // namespace

PostInput::PostInput(const Options& options, Inputs& inputs)
    : inputs_(inputs),
      role_(options.cluster.role),
      timing_(options.timing()),
      zone_(options.model.timezone),
      binner_(timing_) {}

void PostInput::add_routes(Routes& routes) {
  routes.add("POST", "/api/v1/measurements", [this](const Request& request, const Parameters& parameters) {
    const ingest::Receipt receipt =
        post(request.body, measure_parameter(parameters).value_or(Measure::value));
    pipeline::JsonWriter json;
    json.begin_object()
        .member("accepted", receipt.accepted)
        .member("late", receipt.late)
        .member("stray", receipt.stray);
    return json_response(json.end_object().take());
  });
}

ingest::Receipt PostInput::post(std::string_view body, Measure measure) {
  if (!takes_posts()) {
    throw HttpError(HttpStatus::conflict, "an analyser reads only its stream; post to an edge");
  }
  if (inputs_.consumer().is_backlogged()) {
    throw HttpError(HttpStatus::unavailable,
                    "earlier measurements are still being analysed; send these again");
  }
  const auto logged = read_flow_log(body, zone_);
  std::string compressed = pipeline::compress(body);
  ingest::Receipt receipt;
  inputs_.deliver([&](BinBatch& batch) {
    Journal& journal = inputs_.journal();
    if (journal.is_full())
      throw HttpError(HttpStatus::unavailable, "too much is waiting for its bins to close; send this again");
    receipt = logged ? inputs_.flows().post(*logged, inputs_.now())
                     : binner_.add(body, inputs_.now(), measure, zone_);
    if (receipt.accepted == 0) return;
    if (logged) {
      journal.add_flow_log(last_bin_of(*logged), std::move(compressed), batch.changes);
    } else if (const auto last =
                   binner_.last_held_before(BinIndex{std::numeric_limits<std::int64_t>::max()})) {
      journal.add_trace(*last, measure, std::move(compressed), batch.changes);
    }
  });
  const std::scoped_lock lock(totals_mutex_);
  if (!logged) totals_ += receipt;
  return receipt;
}

// A flow with no usable times is placed at its arrival. One that is dated far ahead is a stray, and is not
// placed.
BinIndex PostInput::last_bin_of(std::span<const wire::LoggedFlow> flows) const {
  Timestamp last;
  for (const wire::LoggedFlow& logged : flows) last = std::max({last, logged.arrival, logged.flow.last});
  return timing_.grid.bin_of(std::min(last, inputs_.now() + timing_.lateness + timing_.grid.width));
}

void PostInput::resume_trace(std::string_view body, Measure measure) {
  binner_.add(body, inputs_.now(), measure, zone_);
}

void PostInput::resume_flow_log(std::string_view body, std::optional<BinIndex> last_closed) {
  auto flows = read_flow_log(body, zone_).value_or(std::vector<wire::LoggedFlow>());
  // Those of closed bins would be counted as late. The oldest go first, since a current one ends a backfill.
  std::erase_if(flows, [&](const wire::LoggedFlow& flow) { return last_bin_of({&flow, 1}) <= last_closed; });
  std::ranges::stable_sort(flows, {}, &wire::LoggedFlow::arrival);
  inputs_.flows().post(flows, inputs_.now());
}

void PostInput::expose(Exposition& metrics) const {
  const std::scoped_lock lock(totals_mutex_);
  const auto outcomes = metrics.counter("measurements_total", "Measurements posted, by what became of them.");
  outcomes.add(totals_.accepted, {{"outcome", "accepted"}});
  outcomes.add(totals_.late, {{"outcome", "late"}});
  outcomes.add(totals_.stray, {{"outcome", "stray"}});
}

}  // namespace lacuna::daemon
