#include "ingest/recordings/log_rows.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "ingest/recordings/log_layout.hpp"
#include "ingest/text/csv_reader.hpp"
#include "ingest/text/json_reader.hpp"

namespace lacuna::recordings {
namespace {

using Words = std::vector<std::string_view>;

constexpr int most_title_rows = 20;

class TableRows final : public LogRows {
 public:
  explicit TableRows(text::File& input) : csv_(input) {}

  bool are_flows() override {
    for (int row = 0; row <= most_title_rows && csv_.next(); ++row) {
      const text::Fields fields = csv_.fields();
      if (is_aws_default(fields)) {
        names_ = text::split(aws_default_fields, ' ');
        csv_.unread();
      } else if (find_log_format(without_zeek_mark(fields)) != nullptr) {
        take_header(fields);
      } else {
        continue;
      }
      csv_.keep_delimiter();
      return true;
    }
    return false;
  }

  bool next() override {
    if (names_.empty() && !are_flows()) throw Error("no header names the columns of a flow log");
    while (csv_.next()) {
      const std::string_view first = first_filled(csv_.fields());
      // The output of several runs may follow one another, each with its header and its summary.
      if (first == first_name_) {
        take_header(csv_.fields());
      } else if (first == "Summary") {
        for (int row = 0; row < 2; ++row) csv_.next();
      } else if (!is_remark(first)) {
        take_fields(csv_.fields());
        return true;
      }
    }
    return false;
  }

  text::Fields names() const override { return names_; }
  text::Fields fields() const override { return fields_; }
  std::size_t line() const override { return csv_.line(); }

 private:
  static text::Fields without_zeek_mark(text::Fields header) {
    return header.subspan(header.front() == "#fields" ? 1 : 0);
  }

  // CloudWatch Logs keeps no header, and its exports put a time before each record.
  static bool is_aws_default(text::Fields row) {
    constexpr std::size_t width = 14;
    return (row.size() == width || row.size() == width + 1) && row.last(width)[0] == "2" &&
           row.last(width)[2].starts_with("eni-");
  }

  // A table's first column may have no name, and no values either.
  static std::string_view first_filled(text::Fields row) {
    return *std::ranges::find_if_not(row, &std::string_view::empty);
  }

  static bool is_remark(std::string_view first) {
    const auto begins = [&](std::string_view remark) { return first.starts_with(remark); };
    return std::ranges::any_of(std::array{"#", "--START", "--END", "Summary:", "No matching flows"},
                               begins) ||
           text::means_total(first);
  }

  void take_header(text::Fields header) {
    header_.assign(header.begin(), header.end());
    first_name_ = first_filled(header);
    names_.assign(header_.begin() + (header.size() - without_zeek_mark(header).size()), header_.end());
  }

  void take_fields(text::Fields row) {
    if (header_.empty() && is_aws_default(row)) row = row.last(names_.size());
    while (row.size() > names_.size() && row.back().empty()) row = row.first(row.size() - 1);
    fields_ = row;
    if (csv_.delimiter() != ' ' || row.size() <= names_.size()) return;
    // Where spaces part the columns, they also part a date from its time of day.
    joined_.clear();
    for (const std::string_view field : row) {
      const bool is_clock =
          !joined_.empty() && field.find(':') == 2 && joined_.back().size() == 10 && joined_.back()[4] == '-';
      if (is_clock && field.data() == joined_.back().end() + 1) {
        joined_.back() = {joined_.back().begin(), field.end()};
      } else {
        joined_.push_back(field);
      }
    }
    fields_ = joined_;
  }

  text::CsvReader csv_;
  std::vector<std::string> header_;  // empty if the names are implied
  std::string first_name_;
  Words names_;
  text::Fields fields_;
  Words joined_;
};

class PairRows final : public LogRows {
 public:
  explicit PairRows(text::File& input) : words_(input, ' ') {}

  bool are_flows() override { return next() && find_log_format(names_, fields_) != nullptr; }

  bool next() override {
    if (!words_.next()) return false;
    names_.clear();
    fields_.clear();
    for (const std::string_view word : words_.fields()) {
      const std::size_t sign = word.find('=');
      if (sign == std::string_view::npos) continue;
      names_.push_back(word.substr(0, sign));
      fields_.push_back(word.substr(sign + 1));
    }
    return true;
  }

  text::Fields names() const override { return names_; }
  text::Fields fields() const override { return fields_; }
  std::size_t line() const override { return words_.line(); }

 private:
  text::CsvReader words_;
  Words names_;
  Words fields_;
};

class ObjectRows final : public LogRows {
 public:
  ObjectRows(text::File& input, text::Nesting nesting) : json_(input, nesting) {}

  bool are_flows() override { return next() && find_log_format(names(), fields()) != nullptr; }
  bool next() override { return json_.next(); }
  text::Fields names() const override { return json_.keys(); }
  text::Fields fields() const override { return json_.fields(); }
  std::size_t line() const override { return json_.line(); }

 private:
  text::JsonReader json_;
};

// Each of Azure's records is of one interface, and holds its flows as strings of values parted by commas.
class TupleRows final : public LogRows {
 public:
  explicit TupleRows(text::File& input) : json_(input, text::Nesting::flattened, "records") {}

  bool are_flows() override { return true; }

  bool next() override {
    while (next_tuple_ == tuples_.size()) {
      if (!json_.next()) return false;
      take_record();
    }
    fields_ = text::split(tuples_[next_tuple_++], ',');
    fields_.insert(fields_.begin(), {resource_, mac_});
    constexpr std::size_t version_1_fields = 10;
    if (fields_.size() == version_1_fields)
      throw Error("version 1 of these logs counts no bytes; choose version 2");
    return true;
  }

  text::Fields names() const override { return names_; }
  text::Fields fields() const override { return fields_; }
  std::size_t line() const override { return json_.line(); }

 private:
  void take_record() {
    tuples_.clear();
    next_tuple_ = 0;
    resource_ = mac_ = {};
    for (std::size_t index = 0; index < json_.keys().size(); ++index) {
      const std::string_view key = json_.keys()[index];
      const std::string_view value = json_.fields()[index];
      if (key.ends_with("flowTuples")) tuples_.push_back(value);
      if (key == "resourceId" || key == "flowLogResourceID") resource_ = value;
      if (key == "macAddress" || key.ends_with(".mac")) mac_ = value;
    }
  }

  text::JsonReader json_;
  Words names_ = text::split(azure_tuple_fields, ' ');
  Words tuples_;
  std::size_t next_tuple_ = 0;
  std::string_view resource_;
  std::string_view mac_;
  Words fields_;
};

}  // namespace

std::unique_ptr<LogRows> open_log_rows(text::File& input) {
  input.decode_text();
  const std::string_view head = input.peek(log_head_bytes).substr(0, log_head_bytes);
  const auto mentions = [&](std::string_view word) { return head.find(word) != std::string_view::npos; };
  if (text::looks_like_json(head)) {
    if (mentions("\"flowTuples\"") || mentions("FlowEvent\"")) return std::make_unique<TupleRows>(input);
    return std::make_unique<ObjectRows>(
        input, mentions("\"connection\"") ? text::Nesting::flattened : text::Nesting::skipped);
  }
  const std::string_view first_line = text::trim(head).substr(0, text::trim(head).find('\n'));
  if (first_line.find(" bytes=") != std::string_view::npos ||
      first_line.find(" Bytes=") != std::string_view::npos)
    return std::make_unique<PairRows>(input);
  return std::make_unique<TableRows>(input);
}

}  // namespace lacuna::recordings
