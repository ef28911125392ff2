#include "config/schema.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>
#include <sstream>

#include "core/error.hpp"
#include "ingest/text/unicode.hpp"

namespace lacuna::config {

struct Value::Place {
  const toml::node& node;
  std::string key;  // in full: window.bin
  const std::filesystem::path& file;
};

namespace {

using Place = Value::Place;

std::string joined(std::string_view table, std::string_view name) {
  return table.empty() ? std::string(name) : fmt::format("{}.{}", table, name);
}

std::size_t edit_distance(std::string_view typed, std::string_view known) {
  std::vector<std::size_t> row(known.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : typed) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const std::size_t replaced =
          diagonal + (std::tolower(static_cast<unsigned char>(letter)) == known[at - 1] ? 0 : 1);
      diagonal = std::exchange(row[at], std::min({row[at] + 1, row[at - 1] + 1, replaced}));
    }
  }
  return row.back();
}

struct Suggestion {
  std::size_t cost = SIZE_MAX;
  std::string key;
};

// The nearest key anywhere, so that a right key in the wrong table is found too. Its own table wins a near
// tie.
Suggestion nearest(const std::vector<Key>& keys, std::string_view table, std::string_view typed_table,
                   std::string_view typed) {
  Suggestion best;
  for (const Key& key : keys) {
    const std::string name = joined(table, key.name);
    const Suggestion own{2 * edit_distance(typed, key.name) + (table == typed_table ? 0 : 3), name};
    for (const Suggestion& candidate : {own, nearest(key.keys, name, typed_table, typed)}) {
      if (candidate.cost < best.cost) best = candidate;
    }
  }
  return best;
}

class Walk {
 public:
  explicit Walk(const std::vector<Key>& all_keys) : all_keys_(all_keys) {}

  void table(const Place& place, const Key& schema) const {
    const toml::table* entries = place.node.as_table();
    if (entries == nullptr) Value(place).must_be(fmt::format("a table, headed [{}]", place.key));
    for (const auto& [name, node] : *entries) {
      const Place inner{node, joined(place.key, name.str()), place.file};
      const auto key = std::ranges::find(schema.keys, name.str(), &Key::name);
      if (key == schema.keys.end()) {
        throw InputError(place.file.string(), name.source().begin.line,
                         fmt::format("unknown key '{}'; did you mean '{}'?", inner.key,
                                     nearest(all_keys_, "", place.key, name.str()).key));
      }
      entry(inner, *key);
    }
    for (const Key& key : schema.keys) {
      if (key.required && !entries->contains(key.name))
        Value(place).fail(fmt::format("needs the key '{}'", key.name));
    }
    if (schema.check) schema.check(Value(place));
  }

 private:
  void entry(const Place& place, const Key& key) const {
    if (key.keys.empty()) {
      key.read(Value(place));
    } else if (!key.read) {
      table(place, key);
    } else if (const toml::array* tables = place.node.as_array()) {
      for (const toml::node& node : *tables) {
        const Place element{node, place.key, place.file};
        key.read(Value(element));
        table(element, key);
      }
    } else {
      Value(place).fail(fmt::format("can occur many times, so each is headed [[{}]]", place.key));
    }
  }

  const std::vector<Key>& all_keys_;
};

// The length of the string or the comment with which the text begins.
std::size_t quoted_length(std::string_view text) {
  const char mark = text.front();
  if (mark == '#') return std::min(text.find('\n'), text.size());
  const std::string closing(text.starts_with(std::string(3, mark)) ? 3 : 1, mark);
  std::size_t at = closing.size();
  while (at < text.size() && !text.substr(at).starts_with(closing))
    at += mark == '"' && text[at] == '\\' ? 2 : 1;
  return std::min(text.find_first_not_of(mark, at), text.size());
}

// toml++ limits the nesting of values, but recurses without a limit through the tables that a dotted key
// makes.
void check_key_depth(std::string_view text, const std::filesystem::path& file) {
  constexpr int most_key_parts = 32;
  int parts = 1;
  for (std::size_t at = 0; at < text.size();) {
    const char letter = text[at];
    if (letter == '\n' || letter == '=' || letter == ',') parts = 1;
    if (letter == '.' && ++parts > most_key_parts) {
      throw InputError(file.string(), 1 + std::ranges::count(text.substr(0, at), '\n'),
                       fmt::format("a key has more than the limit of {} parts", most_key_parts));
    }
    at += letter == '"' || letter == '\'' || letter == '#' ? quoted_length(text.substr(at)) : 1;
  }
}

}  // namespace

std::string Value::text() const {
  return text_or_fail("text in quotes");
}

std::string Value::text_or_fail(std::string_view form) const {
  const auto* string = place_->node.as_string();
  if (string == nullptr) must_be(form);
  // The system would take a path or an address to end there.
  if (string->get().find('\0') != std::string::npos) fail("must not hold a null character");
  return string->get();
}

bool Value::is_text(std::string_view expected) const {
  const auto given = place_->node.value_exact<std::string_view>();
  return given && text::fold_case(*given) == text::fold_case(expected);
}

bool Value::is_text() const {
  return place_->node.is_string();
}

bool Value::boolean() const {
  const auto truth = place_->node.value_exact<bool>();
  if (!truth) must_be("true or false");
  return *truth;
}

double Value::number(double least, double most) const {
  const double number = place_->node.value<double>().value_or(NAN);
  if (std::isnan(number) || number < least || number > most)
    must_be(fmt::format("a number from {} to {}", least, most));
  return number;
}

std::int64_t Value::integer(std::int64_t least, std::int64_t most) const {
  const auto number = place_->node.value_exact<std::int64_t>();
  if (!number || *number < least || *number > most)
    must_be(fmt::format("a whole number from {} to {}", least, most));
  return *number;
}

Duration Value::duration(Duration least, Duration most) const {
  const std::string form =
      fmt::format(R"(a duration from "{}" to "{}")", format_duration(least), format_duration(most));
  const Duration duration = parsed(parse_duration, form);
  if (duration < least || duration > most) must_be(form);
  return duration;
}

std::filesystem::path Value::path() const {
  const std::string name = text_or_fail("a path in quotes");
  if (name.empty()) must_be("a path");
  return place_->file.parent_path() / name;
}

void Value::each(const std::function<void(const Value&)>& read) const {
  const toml::array* array = place_->node.as_array();
  if (array == nullptr) {
    read(*this);
    return;
  }
  for (const toml::node& node : *array) read(Value(Place{node, place_->key, place_->file}));
}

void Value::each_member(const std::function<void(const std::string&, const Value&)>& read) const {
  const toml::table* members = place_->node.as_table();
  if (members == nullptr) must_be(R"(a table, such as { team = "noc" })");
  for (const auto& [name, node] : *members)
    read(std::string(name.str()), Value(Place{node, joined(place_->key, name.str()), place_->file}));
}

void Value::must_be(std::string_view form) const {
  std::ostringstream found;
  if (place_->node.is_value()) {
    found << toml::json_formatter(place_->node);
  } else {
    found << (place_->node.is_array() ? "an array" : "a table");
  }
  fail(fmt::format("must be {}, not {}", form, found.str()));
}

void Value::fail(std::string_view cause) const {
  throw InputError(place_->file.string(), place_->node.source().begin.line,
                   fmt::format("{} {}", place_->key, cause));
}

void read_toml(std::string_view text, const std::filesystem::path& file, const std::vector<Key>& keys) {
  check_key_depth(text, file);
  try {
    const toml::table root = toml::parse(text);
    Walk(keys).table({root, "", file}, {.keys = keys});
  } catch (const toml::parse_error& error) {
    throw InputError(file.string(), error.source().begin.line, error.description());
  }
}

}  // namespace lacuna::config
