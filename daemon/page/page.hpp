// The page to look at: served live, or written with its data as one file.
#pragma once

#include <string>

#include "daemon/http/routes.hpp"
#include "pipeline/live_results.hpp"
#include "pipeline/state/store.hpp"

namespace lacuna::daemon {

// GET / and the routes under /page/. The page also needs the routes of add_read_api().
// The results and the store must outlive the routes.
void add_page(Routes& routes, const pipeline::LiveResults& results, pipeline::Store& store);

// The page with all that the store has saved, thinned if that is too much. It loads nothing else.
std::string render_report(const pipeline::LiveResults& results, pipeline::Store& store);

}  // namespace lacuna::daemon
