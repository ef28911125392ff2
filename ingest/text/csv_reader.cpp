#include "ingest/text/csv_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#include "core/error.hpp"

namespace lacuna::text {
namespace {

constexpr std::string_view delimiters = "\t;,| ";

constexpr bool ends_line(char letter) {
  return letter == '\n' || letter == '\r';
}

// The first delimiter or line end from `at` on, or else the end. Eight letters are tested at once.
std::size_t find_field_end(std::string_view text, std::size_t at, char delimiter) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::uint64_t ones = 0x0101010101010101;
  for (std::uint64_t word = 0; at + sizeof word <= text.size(); at += sizeof word) {
    std::memcpy(&word, text.data() + at, sizeof word);
    // The lowest byte that is marked is a match.
    const auto marks = [&](char letter) {
      const std::uint64_t others = word ^ (ones * static_cast<unsigned char>(letter));
      return (others - ones) & ~others & (ones << 7U);
    };
    if (const std::uint64_t found = marks(delimiter) | marks('\n') | marks('\r'))
      return at + std::countr_zero(found) / 8;
  }
  while (at < text.size() && text[at] != delimiter && !ends_line(text[at])) ++at;
  return at;
}

char guess_delimiter(std::string_view ahead) {
  std::size_t best = delimiters.size() - 1;
  bool in_quotes = false;
  for (const char letter : ahead) {
    if (letter == '"') in_quotes = !in_quotes;
    if (in_quotes) continue;
    if (ends_line(letter)) break;
    best = std::min(best, delimiters.find(letter));
  }
  return delimiters[best];
}

}  // namespace

CsvReader::CsvReader(File& input, std::optional<char> delimiter)
    : input_(input), delimiter_(delimiter.value_or(',')), guessing_(!delimiter) {
  input_.decode_text();
}

bool CsvReader::next() {
  while (read_record()) {
    if (!std::ranges::all_of(fields_, &std::string_view::empty)) return true;
    if (keeps_empty_rows_ && fields_.size() > 1) return true;
  }
  return false;
}

void CsvReader::unread() {
  record_bytes_ = 0;
  record_lines_ = 0;
}

void CsvReader::fail(std::string_view cause) const {
  throw InputError(input_.name(), line_, cause);
}

void CsvReader::skip(std::size_t bytes, std::size_t lines) {
  input_.consume(record_bytes_ + bytes);
  passed_bytes_ += record_bytes_ + bytes;
  line_ += record_lines_ + lines;
  unread();
}

bool CsvReader::read_record() {
  skip(0, 0);
  // A record that runs past the window is split anew in one twice the size, which keeps the work linear.
  for (std::size_t wanted = 1;;) {
    const std::string_view ahead = input_.peek(wanted);
    if (ahead.empty()) return false;
    if (guessing_) delimiter_ = guess_delimiter(ahead);
    const bool whole = split(ahead, ahead.size() < wanted);
    if ((whole ? record_bytes_ : ahead.size()) > most_record_bytes) {
      fail(fmt::format("the line is longer than the limit of {} MiB, or has a quote that never closes",
                       most_record_bytes >> 20U));
    }
    if (whole) return true;
    wanted = std::min(2 * ahead.size(), most_record_bytes + 2);
  }
}

// Returns false if the record may go on beyond `ahead`.
bool CsvReader::split(std::string_view ahead, bool is_all) {
  fields_.clear();
  if (!unescaped_.empty()) unescaped_.clear();
  record_lines_ = 1;
  const char delimiter = delimiter_;
  const auto is_padding = [=](char letter) { return letter == ' ' || (letter == '\t' && delimiter != '\t'); };
  const auto ends_field = [=](char letter) { return letter == delimiter || ends_line(letter); };
  std::size_t at = 0;
  for (;; ++at) {
    while (at < ahead.size() && is_padding(ahead[at])) ++at;
    if (at < ahead.size() && ahead[at] == '"') {
      if (!take_quoted(ahead, at)) {
        if (is_all) fail("a quote never closes");
        return false;
      }
      while (at < ahead.size() && !ends_field(ahead[at]) && is_padding(ahead[at])) ++at;
      // A title may use quotes as prose does.
      while (guessing_ && at < ahead.size() && !ends_field(ahead[at])) ++at;
      if (at < ahead.size() && !ends_field(ahead[at])) {
        fail(fmt::format("text follows the closing quote of {}; a quote inside quotes is written twice",
                         quote(fields_.back())));
      }
    } else {
      const std::size_t first = at;
      at = find_field_end(ahead, at, delimiter);
      std::size_t last = at;
      while (last > first && is_padding(ahead[last - 1])) --last;
      fields_.emplace_back(ahead.data() + first, last - first);
    }
    if (fields_.size() > most_fields) fail(fmt::format("more than the limit of {} fields", most_fields));
    if (at == ahead.size() || ahead[at] != delimiter) break;
  }
  // One byte beyond the line end must be in view, to tell CR from CRLF.
  if (at + 1 >= ahead.size() && !is_all) return false;
  record_bytes_ = std::min(at + (ahead.substr(at).starts_with("\r\n") ? 2 : 1), ahead.size());
  return true;
}

bool CsvReader::take_quoted(std::string_view ahead, std::size_t& at) {
  const std::size_t first = at + 1;
  bool doubled = false;
  for (at = ahead.find('"', first);; at = ahead.find('"', at + 2)) {
    if (at == std::string_view::npos) return false;
    if (at + 1 == ahead.size() || ahead[at + 1] != '"') break;
    doubled = true;
  }
  std::string_view field = ahead.substr(first, at++ - first);
  record_lines_ += std::ranges::count(field, '\n');
  if (doubled) {
    std::string& plain = unescaped_.emplace_back();
    for (std::size_t letter = 0; letter < field.size(); letter += field[letter] == '"' ? 2 : 1) {
      plain += field[letter];
    }
    field = plain;
  }
  fields_.push_back(field);
  return true;
}

}  // namespace lacuna::text
