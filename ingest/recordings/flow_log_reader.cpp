#include "ingest/recordings/flow_log_reader.hpp"

#include <algorithm>
#include <deque>
#include <string>
#include <utility>

#include "core/error.hpp"
#include "ingest/recordings/flow_row.hpp"
#include "ingest/text/csv_reader.hpp"
#include "ingest/text/json_reader.hpp"

namespace lacuna::recordings {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t head_bytes = std::size_t{16} << 10U;
constexpr std::size_t json_head_bytes = 64;
constexpr int most_title_rows = 8;
constexpr std::size_t rows_to_judge_clocks = 1000;
// The clocks of a collector and an exporter agree if a flow is received within these times of its end.
constexpr Duration most_early_receipt = 1min;
constexpr Duration most_late_receipt = 50min;

// The rows of a log, whether it is CSV or JSON.
class LogRows {
 public:
  explicit LogRows(text::File& input) : input_(input) {
    input.decode_text();
    if (text::looks_like_json(input.peek(json_head_bytes))) {
      json_.emplace(input);
    } else {
      csv_.emplace(input);
    }
  }

  // Reads only as far as it must to tell whether the rows are flows.
  bool are_flows() {
    if (csv_) return find_header(*csv_);
    if (!json_ || !json_->next()) return false;
    parser_.set_names(json_->keys());
    return parser_.names_flows() || parser_.is_pmacct(json_->fields());
  }

  std::optional<FlowRow> next() {
    try {
      return json_ ? next_in(*json_) : csv_ ? next_in(*csv_) : std::nullopt;
    } catch (const InputError&) {
      throw;
    } catch (const Error& error) {
      throw InputError(input_.name(), json_ ? json_->line() : csv_ ? csv_->line() : 0, error.what());
    }
  }

 private:
  std::optional<FlowRow> next_in(text::JsonReader& json) {
    while (json.next()) {
      parser_.set_names(json.keys());
      if (!parser_.is_marker(json.fields())) return parser_.parse(json.fields());
    }
    return std::nullopt;
  }

  std::optional<FlowRow> next_in(text::CsvReader& csv) {
    if (!first_name_ && !find_header(csv)) throw Error("no header names the columns of a flow log");
    while (csv.next()) {
      // nfdump ends with a summary, and the output of several runs may follow one another.
      const std::string_view first = csv.fields().front();
      if (first == first_name_) {
        parser_.set_names(csv.fields());
      } else if (first == "Summary") {
        for (int row = 0; row < 2; ++row) csv.next();
      } else if (!first.starts_with("Summary:") && first != "No matching flows") {
        return parser_.parse(csv.fields());
      }
    }
    return std::nullopt;
  }

  bool find_header(text::CsvReader& csv) {
    for (int row = 0; row <= most_title_rows && csv.next(); ++row) {
      parser_.set_names(csv.fields());
      if (!parser_.names_flows()) continue;
      csv.keep_delimiter();
      first_name_ = csv.fields().front();
      return true;
    }
    return false;
  }

  text::File& input_;
  std::optional<text::JsonReader> json_;
  std::optional<text::CsvReader> csv_;
  std::optional<std::string> first_name_;  // in the header
  FlowRowParser parser_;
};

bool clocks_agree(const FlowRow& row) {
  return row.received && *row.received > row.flow.last - most_early_receipt &&
         *row.received < row.flow.last + most_late_receipt;
}

// nfdump keeps a biflow's way back in the same two columns as the counts after forwarding, which repeat the
// counts before it.
std::optional<wire::Flow> reverse_flow(const FlowRow& row) {
  if (row.reverse_bytes == 0) return std::nullopt;
  if (row.reverse_bytes == row.flow.bytes && row.reverse_packets == row.flow.packets) return std::nullopt;
  wire::Flow flow = row.flow;
  flow.turn_round(row.reverse_bytes, row.reverse_packets);
  return flow;
}

}  // namespace

bool is_flow_log(text::File& input) {
  try {
    text::File head = text::File::from_memory(input.name(), input.peek(head_bytes));
    return LogRows(head).are_flows();
  } catch (const Error&) {
    // Whichever reader comes next will say what is wrong.
    return false;
  }
}

struct FlowLogReader::State {
  explicit State(text::File& input) : rows(input) {
    while (ahead.size() < rows_to_judge_clocks) {
      const std::optional<FlowRow> row = rows.next();
      if (!row) break;
      ahead.push_back(*row);
    }
    // Where most flows were received long after they ended, the collector was being fed a recording.
    by_receiver = 2 * std::ranges::count_if(ahead, clocks_agree) >= std::ssize(ahead);
  }

  std::optional<FlowRow> next_row() {
    if (ahead.empty()) return rows.next();
    const FlowRow row = ahead.front();
    ahead.pop_front();
    return row;
  }

  LogRows rows;
  std::deque<FlowRow> ahead;
  bool by_receiver = false;  // whether the collector's clock is the one to go by
  std::optional<wire::LoggedFlow> pending;
};

FlowLogReader::FlowLogReader(text::File& input) : state_(std::make_unique<State>(input)) {}
FlowLogReader::~FlowLogReader() = default;

std::optional<wire::LoggedFlow> FlowLogReader::next() {
  if (state_->pending) return std::exchange(state_->pending, std::nullopt);
  std::optional<FlowRow> row = state_->next_row();
  if (!row) return std::nullopt;
  wire::Flow& flow = row->flow;
  const Timestamp arrival = state_->by_receiver ? row->received.value_or(flow.last) : flow.last;
  if (!clocks_agree(*row)) {
    flow.first += arrival - flow.last;
    flow.last = arrival;
  }
  if (const auto back = reverse_flow(*row)) state_->pending = {row->exporter, arrival, *back};
  return wire::LoggedFlow{row->exporter, arrival, flow};
}

}  // namespace lacuna::recordings
