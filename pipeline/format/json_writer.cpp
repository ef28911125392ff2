#include "pipeline/format/json_writer.hpp"

#include <fmt/core.h>
#include <boost/json/serialize.hpp>

#include <cmath>

namespace lacuna::pipeline {

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name).text_ += ':';
  after_value_ = false;
  return *this;
}

JsonWriter& JsonWriter::value(std::string_view text) {
  literal("");
  for (const char letter : boost::json::serialize(boost::json::string_view(text.data(), text.size()))) {
    if (letter == '<') {
      text_ += "\\u003c";
    } else {
      text_ += letter;
    }
  }
  return *this;
}

JsonWriter& JsonWriter::value(double number) {
  return literal(std::isfinite(number) ? fmt::format("{:.7g}", number) : "null");
}

JsonWriter& JsonWriter::literal(std::string_view json) {
  if (std::exchange(after_value_, true)) text_ += ',';
  text_ += json;
  return *this;
}

JsonWriter& JsonWriter::begin(char bracket) {
  literal({&bracket, 1});
  after_value_ = false;
  return *this;
}

JsonWriter& JsonWriter::end(char bracket) {
  text_ += bracket;
  after_value_ = true;
  return *this;
}

}  // namespace lacuna::pipeline
