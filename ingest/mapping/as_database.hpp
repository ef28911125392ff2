// AS numbers and their names, from a file in MaxMind's format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ingest/wire/flow.hpp"

struct MMDB_s;  // NOLINT(readability-identifier-naming): the library's name

namespace lacuna::mapping {

// It never changes, so threads may share it.
class AsDatabase {
 public:
  // Throws Error if the file cannot be read, or holds no AS numbers.
  explicit AsDatabase(const std::filesystem::path& file);

  struct Found {
    std::uint32_t number = 0;  // 0 if there is none
    unsigned bits = 128;       // of the prefix that it holds for
  };
  Found find(wire::Address address) const;

  std::string_view name_of(std::uint32_t number) const;

 private:
  std::shared_ptr<MMDB_s> file_;
  std::unordered_map<std::uint32_t, std::uint32_t> numbers_;  // by their records' offsets
  std::unordered_map<std::uint32_t, std::string> names_;
};

// As "AS64496 Example", or without the name. `database` may be null.
std::string as_label(std::uint32_t number, const AsDatabase* database);

// Gives flows the AS numbers that they lack. A search takes longer than all else that is done with a flow, so
// the answers are remembered.
class AsNumbering {
 public:
  explicit AsNumbering(std::shared_ptr<const AsDatabase> database) : database_(std::move(database)) {}

  void complete(std::span<wire::Flow> flows);

 private:
  struct Remembered {
    wire::Address prefix;
    std::uint32_t number = 0;
  };

  std::uint32_t number_of(wire::Address address);

  std::shared_ptr<const AsDatabase> database_;
  std::vector<Remembered> remembered_ = std::vector<Remembered>(std::size_t{1} << 18U);
};

}  // namespace lacuna::mapping
