#include "pipeline/format/json_object.hpp"

#include <fmt/format.h>
#include <boost/json/parse.hpp>

#include <algorithm>
#include <cmath>

#include "core/error.hpp"

namespace lacuna::pipeline {
namespace {

namespace json = boost::json;

[[noreturn]] void must_be(std::string_view name, std::string_view form) {
  throw Error(fmt::format("'{}' must be {}", name, form));
}

std::shared_ptr<const json::value> parsed(std::string_view text) {
  boost::system::error_code error;
  auto value = std::make_shared<const json::value>(json::parse(text, error));  // nested 32 deep at most
  if (error) throw Error("not valid JSON: " + error.message());
  return value;
}

}  // namespace

JsonObject::JsonObject(std::string_view text) : JsonObject(parsed(text)) {}

JsonObject::JsonObject(std::shared_ptr<const json::value> value) : value_(std::move(value)) {
  if (!value_->is_object()) throw Error("a JSON object was expected");
}

bool JsonObject::has(std::string_view name) const {
  const json::value* value = value_->get_object().if_contains(name);
  return value != nullptr && !value->is_null();
}

const json::value& JsonObject::member(std::string_view name) const {
  const json::value* value = value_->get_object().if_contains(name);
  if (value == nullptr) must_be(name, "given");
  return *value;
}

std::string JsonObject::text(std::string_view name) const {
  const json::string* text = member(name).if_string();
  if (text == nullptr) must_be(name, "a string");
  return {text->data(), text->size()};
}

double JsonObject::number(std::string_view name) const {
  const json::value& value = member(name);
  if (value.is_null()) return NAN;
  if (!value.is_number()) must_be(name, "a number");
  return value.to_number<double>();
}

std::uint64_t JsonObject::count(std::string_view name) const {
  boost::system::error_code error;
  const auto count = member(name).to_number<std::uint64_t>(error);
  if (error) must_be(name, "a whole number, 0 or more");
  return count;
}

Timestamp JsonObject::time(std::string_view name) const {
  const auto time = parse_time(member(name).is_number() ? std::to_string(count(name)) : text(name));
  if (!time) must_be(name, "a time, such as 2025-03-01T22:00:00Z");
  return *time;
}

void JsonObject::for_each(std::string_view name, const std::function<void(const json::value&)>& visit) const {
  if (!has(name)) return;
  const json::array* elements = member(name).if_array();
  if (elements == nullptr) must_be(name, "a list");
  std::ranges::for_each(*elements, visit);
}

JsonObject JsonObject::object(std::string_view name) const {
  return JsonObject(std::shared_ptr<const json::value>(value_, &member(name)));
}

std::map<std::string, std::string> JsonObject::text_members(std::string_view name) const {
  std::map<std::string, std::string> members;
  if (!has(name)) return members;
  const JsonObject inner = object(name);
  for (const auto& entry : inner.value_->get_object()) members.emplace(entry.key(), inner.text(entry.key()));
  return members;
}

std::vector<JsonObject> JsonObject::objects(std::string_view name) const {
  std::vector<JsonObject> objects;
  for_each(name, [&](const json::value& element) {
    objects.push_back(JsonObject(std::shared_ptr<const json::value>(value_, &element)));
  });
  return objects;
}

std::vector<std::string> JsonObject::texts(std::string_view name) const {
  std::vector<std::string> texts;
  for_each(name, [&](const json::value& element) {
    if (!element.is_string()) must_be(name, "a list of strings");
    texts.emplace_back(element.get_string().subview());
  });
  return texts;
}

void JsonObject::allow_only(std::initializer_list<std::string_view> names) const {
  for (const auto& entry : value_->get_object()) {
    const std::string_view name = entry.key();
    if (std::ranges::find(names, name) != names.end()) continue;
    throw Error(fmt::format("'{}' is unknown; the members are {}", name, fmt::join(names, ", ")));
  }
}

}  // namespace lacuna::pipeline
