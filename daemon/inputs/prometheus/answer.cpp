#include "daemon/inputs/prometheus/answer.hpp"

#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parse.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <stdexcept>

namespace lacuna::daemon {
namespace {

std::string server_text(const boost::json::value& value) {
  constexpr std::size_t most_bytes = 400;
  std::string text(std::string_view(value.as_string()).substr(0, most_bytes));
  std::ranges::replace_if(text, [](char letter) { return letter < ' ' || letter > '~'; }, ' ');
  return text;
}

// The value is a string, since JSON has no numbers for NaN and +Inf.
RangeSeries::Point range_point(const boost::json::array& pair) {
  const auto seconds = pair.at(0).to_number<double>();
  const std::string_view digits = pair.at(1).as_string();
  if (std::abs(seconds) > to_seconds(end_of_time.time_since_epoch())) throw std::out_of_range("a time");
  double value = NAN;
  if (std::from_chars(digits.begin(), digits.end(), value).ptr != digits.end() && digits != "+Inf")
    throw std::invalid_argument("a value");
  return {Timestamp(Duration(std::llround(seconds * 1000))), value};
}

RangeSeries range_series(const boost::json::object& object) {
  RangeSeries series{.has_histograms = object.contains("histograms")};
  for (const auto& label : object.at("metric").as_object())
    series.labels.emplace(label.key(), label.value().as_string());
  if (const auto* points = object.if_contains("values")) {
    series.points.reserve(points->as_array().size());
    for (const auto& point : points->as_array()) series.points.push_back(range_point(point.as_array()));
  }
  return series;
}

RangeAnswer range_answer(const boost::json::object& envelope) {
  if (envelope.at("status") != "success") return {.error = server_text(envelope.at("error"))};
  RangeAnswer answer;
  const boost::json::value& data = envelope.at("data");
  if (data.at("resultType") != "matrix") throw std::invalid_argument("a result's type");
  if (const boost::json::value& result = data.at("result"); !result.is_null()) {
    for (const auto& series : result.as_array()) answer.series.push_back(range_series(series.as_object()));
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
  boost::json::monotonic_resource memory(body.size());
  try {
    return range_answer(boost::json::parse(body, &memory).as_object());
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception&) {  // Boost has several types for a member that is absent or of another kind
    return std::nullopt;
  }
}

}  // namespace lacuna::daemon
