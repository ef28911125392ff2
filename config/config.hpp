#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "daemon/options.hpp"

namespace lacuna::config {

// Reads and checks a configuration file. Throws InputError.
daemon::Options load(const std::filesystem::path& file);

// The same for its text. `file` is named in errors, and relative paths start from its folder.
daemon::Options parse(std::string_view text, const std::filesystem::path& file);

// The spellings that the file and the command line share.
std::map<std::string, std::optional<kernels::Backend>> backend_names();
std::map<std::string, kernels::Method> solver_names();

}  // namespace lacuna::config
