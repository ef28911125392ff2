// The keys that only the daemon uses: who may call it, where it keeps its state, whom it notifies, and
// its place in a cluster.
#pragma once

#include "config/schema.hpp"
#include "daemon/options.hpp"

namespace lacuna::config {

Key listen_keys(daemon::Options& options);
Key state_keys(pipeline::StateOptions& state);
Key cluster_keys(daemon::ClusterOptions& cluster);
Key notify_keys(daemon::NotifyOptions& notify);

// What the role asks of the other tables. Throws InputError.
void check_role(const daemon::Options& options, const std::filesystem::path& file);

}  // namespace lacuna::config
