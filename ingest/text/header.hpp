// Finds columns by name, whatever their case, spacing and punctuation.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lacuna::text {

using Fields = std::span<const std::string_view>;

// Drops the empty fields that a spreadsheet leaves at the end of a row.
Fields without_empty_tail(Fields fields);

// Drops the white space at either end.
std::string_view trim(std::string_view text);

// The parts between separators, empty ones included.
std::vector<std::string_view> split(std::string_view text, char separator);

// Whether a field is empty, or is one of the words that programs write for a missing value, such as NaN or
// n/a.
bool means_missing(std::string_view field);
// Whether a field is the label of a spreadsheet's row of totals.
bool means_total(std::string_view field);

// Lowers the case, and drops ASCII punctuation and any unit in brackets: "Src_Node (id)" becomes "srcnode".
std::string plain_name(std::string_view name);

// The names must outlive it. A search throws Error if two columns answer to the name that it finds.
class ColumnNames {
 public:
  explicit ColumnNames(Fields names);

  // Finds a column by its exact name, or else by its plain one.
  std::optional<std::size_t> find(std::string_view name) const;

  // `plain_names` are separated by spaces. The earliest of them that a column has wins.
  std::optional<std::size_t> find_usual(std::string_view plain_names) const;
  bool has(std::string_view name) const;
  bool ends_with_any(std::size_t column, std::string_view plain_names) const;

 private:
  Fields names_;
  std::vector<std::string> plain_names_;
};

}  // namespace lacuna::text
