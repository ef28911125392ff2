#include "ingest/text/header.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>

#include "core/error.hpp"
#include "ingest/text/unicode.hpp"

namespace lacuna::text {
namespace {

std::string_view take_word(std::string_view& words) {
  const std::string_view word = words.substr(0, words.find(' '));
  words.remove_prefix(std::min(word.size() + 1, words.size()));
  return word;
}

// Nearly all fields do, and no word does.
bool begins_with_digit(std::string_view field) {
  return !field.empty() && field.front() >= '0' && field.front() <= '9';
}

// The words are in lower case.
bool is_one_of(std::string_view field, std::initializer_list<std::string_view> words) {
  const auto lower = [](char letter) {
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  };
  return std::ranges::any_of(
      words, [&](std::string_view word) { return std::ranges::equal(field, word, {}, lower); });
}

}  // namespace

Fields without_empty_tail(Fields fields) {
  while (!fields.empty() && fields.back().empty()) fields = fields.first(fields.size() - 1);
  return fields;
}

std::string_view trim(std::string_view text) {
  const auto is_space = [](char letter) {
    return letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n';
  };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t at = 0; at <= text.size(); at += parts.back().size() + 1) {
    parts.push_back(text.substr(at, text.find(separator, at) - at));
  }
  return parts;
}

bool means_missing(std::string_view field) {
  if (begins_with_digit(field)) return false;
  return is_one_of(field, {"", "-", "--", "\u2013", "\u2014", "nan", "-nan", "n/a", "#n/a", "na", "<na>",
                           "null", "none", "no data"});
}

bool means_total(std::string_view field) {
  if (begins_with_digit(field)) return false;
  if (field.ends_with(':')) field.remove_suffix(1);
  return is_one_of(field, {"total", "totals", "grand total", "subtotal", "sum"});
}

std::string plain_name(std::string_view name) {
  std::string plain;
  for (const char letter : name.substr(0, std::min(name.find_first_of("([", 1), name.find("\uFF08", 1)))) {
    if (letter >= 'A' && letter <= 'Z') {
      plain += static_cast<char>(letter - 'A' + 'a');
    } else if ((letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') ||
               static_cast<unsigned char>(letter) >= 0x80) {
      plain += letter;
    }
  }
  return plain;
}

ColumnNames::ColumnNames(Fields names) : names_(names) {
  plain_names_.reserve(names.size());
  // The column of a pair such as t->s must not pass for "ts".
  for (const std::string_view name : names) {
    plain_names_.push_back(name.find_first_of(">|") == std::string_view::npos ? plain_name(name) : "");
  }
}

std::optional<std::size_t> ColumnNames::find(std::string_view name) const {
  if (std::ranges::count(names_, name) == 1) return std::ranges::find(names_, name) - names_.begin();
  return find_usual(plain_name(name));
}

std::optional<std::size_t> ColumnNames::find_usual(std::string_view plain_names) const {
  while (!plain_names.empty()) {
    const std::string_view name = take_word(plain_names);
    const auto first = std::ranges::find(plain_names_, name);
    if (first == plain_names_.end()) continue;
    const std::size_t column = first - plain_names_.begin();
    if (const auto second = std::find(first + 1, plain_names_.end(), name); second != plain_names_.end()) {
      throw Error(fmt::format("the columns {} and {} have the same name; rename or remove one",
                              quote(names_[column]), quote(names_[second - plain_names_.begin()])));
    }
    return column;
  }
  return std::nullopt;
}

bool ColumnNames::has(std::string_view name) const {
  return std::ranges::count(plain_names_, plain_name(name)) > 0;
}

bool ColumnNames::ends_with_any(std::size_t column, std::string_view plain_names) const {
  while (!plain_names.empty()) {
    if (plain_names_[column].ends_with(take_word(plain_names))) return true;
  }
  return false;
}

}  // namespace lacuna::text
