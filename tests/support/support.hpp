// What tests of every folder share: seeds, scratch folders and outside data.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace lacuna::test {

// The seed for a random test: LACUNA_SEED if set, else 1. It is printed, so that a failure can be repeated.
std::uint64_t seed();

// Whether LACUNA_REQUIRE lists `what` (such as "gpu"), in which case a test that lacks it fails, not skips.
bool required(std::string_view what);

// A file of the project.
std::filesystem::path source_file(const std::filesystem::path& relative);

// A file of other people's data, below LACUNA_DATA or else ../shared. Empty when absent: skip the test.
std::optional<std::filesystem::path> outside_data(const std::filesystem::path& relative);

std::string read_file(const std::filesystem::path& path);

// A new folder, removed with its contents on destruction.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }
  std::filesystem::path write(const std::filesystem::path& name, std::string_view content) const;

 private:
  std::filesystem::path path_;
};

}  // namespace lacuna::test
