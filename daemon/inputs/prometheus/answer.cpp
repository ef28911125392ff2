#include "daemon/inputs/prometheus/answer.hpp"

#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/value_stack.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <stdexcept>
#include <utility>

namespace lacuna::daemon {
namespace {

std::string server_text(const boost::json::value& value) {
  constexpr std::size_t most_bytes = 400;
  std::string text(std::string_view(value.as_string()).substr(0, most_bytes));
  std::ranges::replace_if(text, [](char letter) { return letter < ' ' || letter > '~'; }, ' ');
  return text;
}

using PointLists = std::vector<std::vector<RangeSeries::Point>>;

// The value is a string, since JSON has no numbers for NaN and +Inf.
RangeSeries::Point range_point(double seconds, std::string_view digits) {
  if (!(std::abs(seconds) <= to_seconds(end_of_time.time_since_epoch()))) throw std::out_of_range("a time");
  double value = NAN;
  if (std::from_chars(digits.begin(), digits.end(), value).ptr != digits.end() && digits != "+Inf")
    throw std::invalid_argument("a value");
  return {Timestamp(Duration(std::llround(seconds * 1000))), value};
}

// Builds the answer's JSON without the points, which are nearly all of it. Each array called "values" goes
// into `lists`, and leaves its number there, as the only unsigned integer that is that small.
class PointExtractor {
 public:
  // The limit on an answer's size bounds these.
  static constexpr std::size_t max_object_size = SIZE_MAX;
  static constexpr std::size_t max_array_size = SIZE_MAX;
  static constexpr std::size_t max_key_size = SIZE_MAX;
  static constexpr std::size_t max_string_size = SIZE_MAX;
  using Text = boost::json::string_view;
  using Code = boost::json::error_code;

  boost::json::value_stack rest;
  PointLists lists;

  bool on_array_begin(Code&) {
    if (depth_ == 0 && !std::exchange(is_after_values_key_, false)) return true;
    if (depth_ == 0) lists.emplace_back();
    seconds_ = NAN;
    return ++depth_ <= 2;
  }
  bool on_array_end(std::size_t size, Code&) {
    if (depth_ == 0) return outside([&] { rest.push_array(size); });
    if (--depth_ == 0) rest.push_uint64(lists.size() - 1);
    return depth_ == 0 || (size == 2 && std::isnan(seconds_));
  }
  bool on_double(double number, Text, Code&) {
    seconds_ = number;
    return depth_ == 2 || outside([&] { rest.push_double(number); });
  }
  bool on_int64(std::int64_t number, Text text, Code& code) {
    return on_double(static_cast<double>(number), text, code);
  }
  bool on_uint64(std::uint64_t number, Text text, Code& code) {
    return on_double(static_cast<double>(number), text, code);
  }
  bool on_string_part(Text part, std::size_t, Code&) {
    pending_.append(part);
    return true;
  }
  bool on_string(Text text, std::size_t, Code&) {
    if (!pending_.empty()) text = pending_.append(text);
    if (depth_ == 2) lists.back().push_back(range_point(std::exchange(seconds_, NAN), text));
    const bool is_in_place = depth_ == 2 || outside([&] { rest.push_string(text); });
    pending_.clear();
    return is_in_place;
  }
  bool on_key_part(Text part, std::size_t size, Code& code) { return on_string_part(part, size, code); }
  bool on_key(Text last, std::size_t, Code&) {
    rest.push_key(pending_.append(last));
    is_after_values_key_ = std::exchange(pending_, {}) == "values";
    return true;
  }
  bool on_object_begin(Code&) {
    return outside([] {});
  }
  bool on_object_end(std::size_t size, Code&) {
    return outside([&] { rest.push_object(size); });
  }
  bool on_bool(bool value, Code&) {
    return outside([&] { rest.push_bool(value); });
  }
  bool on_null(Code&) {
    return outside([&] { rest.push_null(); });
  }
  bool on_document_begin(Code&) {
    return outside([&] { rest.reset(); });
  }
  static bool on_document_end(Code&) { return true; }
  static bool on_number_part(Text, Code&) { return true; }
  static bool on_comment_part(Text, Code&) { return true; }
  static bool on_comment(Text, Code&) { return true; }

 private:
  // For what has no place among the points.
  bool outside(const auto& push) {
    is_after_values_key_ = false;
    if (depth_ == 0) push();
    return depth_ == 0;
  }

  bool is_after_values_key_ = false;
  int depth_ = 0;         // 1 in a list of points, and 2 in a point
  double seconds_ = NAN;  // of a point whose value is yet to come
  std::string pending_;   // the first parts of a string that has escapes
};

RangeSeries range_series(const boost::json::object& object, PointLists& lists) {
  RangeSeries series{.has_histograms = object.contains("histograms")};
  for (const auto& label : object.at("metric").as_object())
    series.labels.emplace(label.key(), label.value().as_string());
  if (const auto* list = object.if_contains("values")) series.points = std::move(lists.at(list->as_uint64()));
  return series;
}

RangeAnswer range_answer(const boost::json::object& envelope, PointLists& lists) {
  if (envelope.at("status") != "success") return {.error = server_text(envelope.at("error"))};
  RangeAnswer answer;
  const boost::json::value& data = envelope.at("data");
  if (data.at("resultType") != "matrix") throw std::invalid_argument("a result's type");
  if (const boost::json::value& result = data.at("result"); !result.is_null()) {
    for (const auto& series : result.as_array())
      answer.series.push_back(range_series(series.as_object(), lists));
  }
  // VictoriaMetrics has a flag for a store that did not answer. The others warn of it, and their only other
  // warnings are remarks on the query, which begin with "PromQL".
  const auto* flag = envelope.if_contains("isPartial");
  answer.is_partial = flag != nullptr && *flag == true;
  if (const auto* warnings = envelope.if_contains("warnings"); warnings != nullptr && !warnings->is_null()) {
    for (const auto& warning : warnings->as_array())
      answer.is_partial |= !answer.warnings.emplace_back(server_text(warning)).starts_with("PromQL");
  }
  return answer;
}

}  // namespace

std::optional<RangeAnswer> read_range_answer(std::string_view body) {
  try {
    boost::json::basic_parser<PointExtractor> parser(boost::json::parse_options{});
    boost::json::error_code error;
    if (parser.write_some(false, body.data(), body.size(), error) < body.size() || error || !parser.done())
      return std::nullopt;
    return range_answer(parser.handler().rest.release().as_object(), parser.handler().lists);
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception&) {  // Boost has several types for a member that is absent or of another kind
    return std::nullopt;
  }
}

}  // namespace lacuna::daemon
