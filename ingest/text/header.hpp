// Finds columns by name, whatever their case, spacing and punctuation.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lacuna::text {

// Without spaces at either end.
std::string_view trim(std::string_view text);

// Lower case, with no ASCII but letters and digits, and no unit in brackets: "Src_Node (id)" is "srcnode".
std::string plain_name(std::string_view name);

// The names must outlive it. A search throws Error if two columns answer to the name that it finds.
class Header {
 public:
  explicit Header(std::span<const std::string_view> names);

  // By its exact name, or else by its plain one.
  std::optional<std::size_t> find(std::string_view name) const;

  // `plain_names` are parted by spaces. The earliest of them that a column has wins.
  std::optional<std::size_t> find_usual(std::string_view plain_names) const;
  bool ends_with_any(std::size_t column, std::string_view plain_names) const;

 private:
  std::span<const std::string_view> names_;
  std::vector<std::string> plain_names_;
};

}  // namespace lacuna::text
