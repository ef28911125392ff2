// The keys that only the daemon uses: who may call it, where it keeps its state, and whom it notifies.
#pragma once

#include "config/schema.hpp"
#include "daemon/options.hpp"

namespace lacuna::config {

Key listen_keys(daemon::Options& options);
Key state_keys(pipeline::StateOptions& state);
Key notify_keys(daemon::NotifyOptions& notify);

}  // namespace lacuna::config
