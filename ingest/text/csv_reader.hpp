// Reads delimited text as RFC 4180 defines it, and also with any line ends, with padding and with empty rows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/text/file.hpp"

namespace lacuna::text {

inline constexpr std::size_t most_fields = std::size_t{1} << 21U;

class CsvReader {
 public:
  // With no delimiter, each record takes the first that it holds of tab, semicolon, comma, bar and space,
  // until keep_delimiter is called: titles above a header need not agree with it.
  explicit CsvReader(File& input, std::optional<char> delimiter = std::nullopt);

  // Moves to the next record in which some field is not empty. Throws InputError.
  bool next();
  // Makes next() give the current record again.
  void unread();

  // The fields have no quotes or padding, and are valid until the input is next peeked.
  std::span<const std::string_view> fields() const { return fields_; }
  // The line on which the record begins.
  std::size_t line() const { return line_; }

  // For reading parts of the input elsewhere. Leaves the current record, and passes over bytes after it,
  // which must be whole records.
  void skip(std::size_t bytes, std::size_t lines);
  // The bytes that have been passed, with those of the current record.
  std::uint64_t position() const { return passed_bytes_ + record_bytes_; }

  char delimiter() const { return delimiter_; }
  void keep_delimiter() { guessing_ = false; }
  // Makes next() stop at rows of bare delimiters too.
  void keep_empty_rows() { keeps_empty_rows_ = true; }

  [[noreturn]] void fail(std::string_view cause) const;

 private:
  bool read_record();
  bool split(std::string_view ahead, bool is_all);
  bool take_quoted(std::string_view ahead, std::size_t& at);

  File& input_;
  char delimiter_;
  bool guessing_;
  bool keeps_empty_rows_ = false;
  std::vector<std::string_view> fields_;
  std::deque<std::string> unescaped_;  // behind the fields that had doubled quotes
  std::uint64_t passed_bytes_ = 0;
  std::size_t line_ = 1;
  std::size_t record_bytes_ = 0;
  std::size_t record_lines_ = 0;
};

}  // namespace lacuna::text
