#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/time.hpp"

namespace lacuna::pipeline {

// Writes JSON as it goes. Boost.JSON would build a tree first, and spell 12.5 as 1.25E1.
// The text is also safe inside an HTML script element.
class JsonWriter {
 public:
  JsonWriter& begin_object() { return begin('{'); }
  JsonWriter& end_object() { return end('}'); }
  JsonWriter& begin_array() { return begin('['); }
  JsonWriter& end_array() { return end(']'); }
  JsonWriter& key(std::string_view name);

  JsonWriter& value(std::string_view text);
  JsonWriter& value(Timestamp time) { return value(format_time(time)); }
  JsonWriter& value(double number);  // to seven digits; null if it is not finite
  template <std::integral Integer>
  JsonWriter& value(Integer number) {
    if constexpr (std::same_as<Integer, bool>) return literal(number ? "true" : "false");
    return literal(std::to_string(number));
  }
  template <class Value>
  JsonWriter& value(const std::optional<Value>& maybe) {
    return maybe ? value(*maybe) : literal("null");
  }

  template <class Value>
  JsonWriter& member(std::string_view name, const Value& content) {
    return key(name).value(content);
  }

  // A member that is a list; `write` writes one element.
  template <class Range, class Write>
  JsonWriter& list(std::string_view name, const Range& elements, const Write& write) {
    key(name).begin_array();
    for (const auto& element : elements) write(element);
    return end_array();
  }

  // A value that is JSON already.
  JsonWriter& literal(std::string_view json);

  std::string take() { return std::move(text_); }

 private:
  JsonWriter& begin(char bracket);
  JsonWriter& end(char bracket);

  std::string text_;
  bool after_value_ = false;
};

}  // namespace lacuna::pipeline
