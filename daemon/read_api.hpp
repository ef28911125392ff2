#pragma once

#include "daemon/router.hpp"
#include "pipeline/board.hpp"
#include "pipeline/state/store.hpp"

namespace lacuna::daemon {

// The routes that tell of results: status, incidents, matrix and series. The daemon and a replay share them.
// The board and the store must outlive the router.
void add_read_api(Router& router, const pipeline::Board& board, pipeline::Store& store);

}  // namespace lacuna::daemon
