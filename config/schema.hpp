// Walks a TOML file against a tree of known keys. Every error names the file, the line and the key.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/time.hpp"

namespace lacuna::config {

// One value of the file. Each reader throws InputError if the value is not of its kind.
class Value {
 public:
  struct Place;
  explicit Value(const Place& place) : place_(&place) {}

  std::string text() const;
  bool boolean() const;
  double number(double least, double most) const;
  std::int64_t integer(std::int64_t least, std::int64_t most) const;
  Duration duration(Duration least, Duration most) const;
  std::filesystem::path path() const;  // a relative one starts from the file's folder
  bool is_text() const;
  bool is_text(std::string_view expected) const;  // in any case

  // Each element of an array, or else the value itself.
  void each(const std::function<void(const Value&)>& read) const;

  // Each member of a table whose keys are the user's own.
  void each_member(const std::function<void(const std::string& name, const Value&)>& read) const;

  template <class Choice>
  Choice choice(const std::map<std::string, Choice>& choices) const {
    std::string names;
    for (const auto& [name, meaning] : choices) {
      if (is_text(name)) return meaning;
      names += (names.empty() ? "\"" : ", \"") + name + '"';
    }
    must_be("one of " + names);
  }

  // `parse` returns an empty optional for text that is not of the `form` described.
  template <class Parse>
  auto parsed(Parse parse, std::string_view form) const {
    auto result = parse(text_or_fail(form));
    if (!result) must_be(form);
    return *std::move(result);
  }

  [[noreturn]] void must_be(std::string_view form) const;
  [[noreturn]] void fail(std::string_view cause) const;

 private:
  std::string text_or_fail(std::string_view form) const;

  const Place* place_;
};

using Reader = std::function<void(const Value&)>;

// A plain key has `read`. A [table] has `keys`. A [[table]] has both: `read` begins each of them.
struct Key {
  std::string_view name;
  Reader read;
  std::vector<Key> keys;
  Reader check;  // of a table, once its keys are read
  bool required = false;
};

void read_toml(std::string_view text, const std::filesystem::path& file, const std::vector<Key>& keys);

}  // namespace lacuna::config
