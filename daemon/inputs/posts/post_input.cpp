#include "daemon/inputs/posts/post_input.hpp"

#include <fmt/core.h>

#include "daemon/api/parameters.hpp"
#include "daemon/inputs/flows/flow_input.hpp"
#include "daemon/inputs/inputs.hpp"
#include "ingest/recordings/flow_log_reader.hpp"
#include "pipeline/format/json_writer.hpp"

namespace lacuna::daemon {
namespace {

constexpr std::size_t most_posted_flows = 2'000'000;  // in one body

// Empty if the body is not a flow log.
std::optional<std::vector<wire::LoggedFlow>> read_flow_log(std::string_view body) {
  text::File input = text::File::from_memory("body", body);
  if (!recordings::is_flow_log(input)) return std::nullopt;
  recordings::FlowLogReader reader(input);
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
    : inputs_(inputs), role_(options.cluster.role), binner_(options.timing()) {}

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
  if (role_ == Role::analyser) {
    throw HttpError(HttpStatus::conflict, "an analyser reads only its stream; post to an edge");
  }
  if (inputs_.consumer().is_backlogged()) {
    throw HttpError(HttpStatus::unavailable,
                    "earlier measurements are still being analysed; send these again");
  }
  ingest::Receipt receipt;
  if (const auto logged = read_flow_log(body)) {
    inputs_.deliver([&](BinBatch&) { receipt = inputs_.flows().post(*logged, inputs_.now()); });
    return receipt;
  }
  inputs_.deliver([&](BinBatch&) { receipt = binner_.add(body, inputs_.now(), measure); });
  const std::scoped_lock lock(totals_mutex_);
  totals_ += receipt;
  return receipt;
}

void PostInput::expose(Exposition& metrics) const {
  const std::scoped_lock lock(totals_mutex_);
  const auto outcomes = metrics.counter("measurements_total", "Measurements posted, by what became of them.");
  outcomes.add(totals_.accepted, {{"outcome", "accepted"}});
  outcomes.add(totals_.late, {{"outcome", "late"}});
  outcomes.add(totals_.stray, {{"outcome", "stray"}});
}

}  // namespace lacuna::daemon
