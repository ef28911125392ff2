#include "ingest/recordings/flow_log_reader.hpp"

#include <algorithm>
#include <deque>
#include <unordered_map>
#include <utility>

#include "core/error.hpp"
#include "ingest/recordings/flow_row.hpp"
#include "ingest/recordings/log_rows.hpp"

namespace lacuna::recordings {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t rows_to_judge_clocks = 1000;
constexpr std::size_t rows_read_ahead = 100'000;
constexpr std::size_t most_open_flows = 1'000'000;
// The clocks of a collector and an exporter agree if a flow is received within these times of its end.
constexpr Duration most_early_receipt = 1min;
constexpr Duration most_late_receipt = 50min;

bool clocks_agree(const FlowRow& row) {
  return row.received && *row.received > row.flow.last - most_early_receipt &&
         *row.received < row.flow.last + most_late_receipt;
}

}  // namespace

bool is_flow_log(text::File& input) {
  try {
    text::File head = text::File::from_memory(input.name(), input.peek(log_head_bytes));
    return open_log_rows(head)->are_flows();
  } catch (const Error&) {
    // Whichever reader comes next will say what is wrong.
    return false;
  }
}

struct FlowLogReader::State {
  State(text::File& given, text::TimeParser times)
      : input(given), rows(open_log_rows(given)), parser(std::move(times)) {
    read_ahead();
    // Where most flows were received long after they ended, the collector was being fed a recording.
    const auto judged = std::min(std::ssize(ahead), std::ptrdiff_t{rows_to_judge_clocks});
    by_receiver = 2 * std::count_if(ahead.begin(), ahead.begin() + judged, clocks_agree) >= judged;
  }

  void read_ahead() {
    try {
      while (ahead.size() < rows_read_ahead && rows->next()) {
        std::optional<FlowRow> row = parser.parse(rows->names(), rows->fields());
        if (!row) continue;
        if (parser.format().update_interval > 0s) begin_at_last_update(*row);
        ahead.push_back(*row);
      }
    } catch (const InputError&) {
      throw;
    } catch (const Error& error) {
      throw InputError(input.name(), rows->line(), error.what());
    }
    // The sender logs as accepted what the receiver logs as rejected, and the first to be read holds.
    if (!ahead.empty() && parser.format().logs_both_ends)
      std::ranges::stable_partition(ahead, [](const FlowRow& row) { return row.flow.dropped; });
  }

  // A flow's last row may be in an earlier file. If it goes on, that was one interval ago.
  void begin_at_last_update(FlowRow& row) {
    wire::Flow& flow = row.flow;
    if (updates.size() == most_open_flows) updates.clear();
    const Timestamp assumed = row.ended ? flow.last : flow.last - parser.format().update_interval;
    const auto update = updates.try_emplace(flow.key() + row.observer, assumed).first;
    flow.first = std::min(std::exchange(update->second, flow.last), flow.last);
    if (flow.bytes == 0 && row.reverse_bytes == 0) flow.first = flow.last;
    if (row.ended || flow.dropped) updates.erase(update);
  }

  text::File& input;
  std::unique_ptr<LogRows> rows;
  FlowRowParser parser;
  std::deque<FlowRow> ahead;
  std::unordered_map<std::uint64_t, Timestamp> updates;  // the latest of each open flow
  bool by_receiver = false;                              // whether the collector's clock is the one to go by
  std::optional<wire::LoggedFlow> way_back;
};

FlowLogReader::FlowLogReader(text::File& input, text::TimeParser times)
    : state_(std::make_unique<State>(input, std::move(times))) {}
FlowLogReader::~FlowLogReader() = default;

std::optional<wire::LoggedFlow> FlowLogReader::next() {
  State& state = *state_;
  if (state.way_back) return std::exchange(state.way_back, std::nullopt);
  if (state.ahead.empty()) state.read_ahead();
  if (state.ahead.empty()) return std::nullopt;
  const FlowRow row = state.ahead.front();
  state.ahead.pop_front();
  const Timestamp arrival = state.by_receiver ? row.received.value_or(row.flow.last) : row.flow.last;
  wire::LoggedFlow logged{row.exporter, arrival, row.flow, row.observer,
                          state.parser.format().ends_sample_apart};
  if (!clocks_agree(row)) {
    logged.flow.first += arrival - row.flow.last;
    logged.flow.last = arrival;
  }
  if (row.reverse_bytes != 0)
    state.way_back.emplace(logged).flow.turn_round(row.reverse_bytes, row.reverse_packets);
  return logged;
}

const std::set<std::string_view>& FlowLogReader::warnings() const {
  return state_->parser.warnings();
}

}  // namespace lacuna::recordings
