#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/time.hpp"

namespace boost::json {
class value;  // NOLINT(readability-identifier-naming): Boost's name
}

namespace lacuna::pipeline {

// A parsed JSON object. Whatever is absent or of the wrong type throws an Error that names the member.
class JsonObject {
 public:
  explicit JsonObject(std::string_view text);

  bool has(std::string_view name) const;  // and it is not null
  std::string text(std::string_view name) const;
  double number(std::string_view name) const;  // NaN for null
  std::uint64_t count(std::string_view name) const;
  Timestamp time(std::string_view name) const;

  JsonObject object(std::string_view name) const;

  // An absent list is an empty one, and so is an absent object of strings.
  std::map<std::string, std::string> text_members(std::string_view name) const;
  std::vector<JsonObject> objects(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;

  void allow_only(std::initializer_list<std::string_view> names) const;

 private:
  explicit JsonObject(std::shared_ptr<const boost::json::value> value);

  const boost::json::value& member(std::string_view name) const;
  void for_each(std::string_view name, const std::function<void(const boost::json::value&)>& visit) const;

  std::shared_ptr<const boost::json::value> value_;
};

}  // namespace lacuna::pipeline
