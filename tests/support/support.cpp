#include "tests/support/support.hpp"

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <sstream>
#include <system_error>

namespace lacuna::test {
namespace {

std::string environment(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no test changes the environment
  return value != nullptr ? value : otherwise;
}

}  // namespace

std::uint64_t seed() {
  const std::uint64_t value = std::stoull(environment("LACUNA_SEED", "1"));
  std::cout << "LACUNA_SEED=" << value << '\n';
  return value;
}

bool required(std::string_view what) {
  return environment("LACUNA_REQUIRE", "").find(what) != std::string::npos;
}

std::filesystem::path source_file(const std::filesystem::path& relative) {
  return LACUNA_SOURCE_DIR / relative;
}

std::optional<std::filesystem::path> outside_data(const std::filesystem::path& relative) {
  auto path = environment("LACUNA_DATA", LACUNA_SOURCE_DIR "/../shared") / relative;
  if (!std::filesystem::exists(path)) return std::nullopt;
  return path;
}

std::string read_file(const std::filesystem::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::system_error(errno, std::generic_category(), path.string());
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

ScratchFolder::ScratchFolder() {
  std::string name = std::filesystem::temp_directory_path() / "lacuna-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category(), name);
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path ScratchFolder::write(const std::filesystem::path& name,
                                           std::string_view content) const {
  auto path = path_ / name;
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << content;
  return path;
}

}  // namespace lacuna::test
