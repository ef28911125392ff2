#pragma once

#include "daemon/http/routes.hpp"
#include "pipeline/live_results.hpp"
#include "pipeline/state/store.hpp"

namespace lacuna::daemon {

// The routes that tell of results: status, incidents, matrix and series. The daemon and a replay share them.
// The results and the store must outlive the routes. `can_accept` tells the page whether to offer that
// button.
void add_read_api(Routes& routes, const pipeline::LiveResults& results, pipeline::Store& store,
                  bool can_accept = false);

}  // namespace lacuna::daemon
