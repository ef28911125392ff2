// The keys that only the daemon uses: who may call it, where it keeps its state, whom it notifies, and
// its place in a cluster.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "config/schema.hpp"
#include "daemon/options.hpp"

namespace lacuna::config {

Key listen_keys(daemon::Options& options);
Key state_keys(pipeline::StateOptions& state);
Key cluster_keys(daemon::ClusterOptions& cluster);
Key notify_keys(daemon::NotifyOptions& notify);

// The keys of any table that names a server. `target` gives the one that is being read.
std::vector<Key> http_target_keys(const std::function<daemon::HttpTarget&()>& target);

std::filesystem::path readable_file(const Value& value);

// A secret lives in a file of its own, so that the configuration can be shown to anyone. The result is empty
// if the file is not of the form described. Throws Error if it cannot be read.
inline constexpr std::string_view secret_form = "a file that holds one line, shorter than 64 KiB";
std::optional<std::string> read_secret(const std::filesystem::path& path);

// What the role asks of the other tables. Throws InputError.
void check_role(const daemon::Options& options, const std::filesystem::path& file);

}  // namespace lacuna::config
