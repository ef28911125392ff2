#pragma once

#include "daemon/http/routes.hpp"
#include "pipeline/board.hpp"
#include "pipeline/state/store.hpp"

namespace lacuna::daemon {

// The routes that tell of results: status, incidents, matrix and series. The daemon and a replay share them.
// The board and the store must outlive the routes. `can_accept` tells the page whether to offer that button.
void add_read_api(Routes& routes, const pipeline::Board& board, pipeline::Store& store,
                  bool can_accept = false);

}  // namespace lacuna::daemon
