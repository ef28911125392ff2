// The templates and rates of all feeds, as bytes to store.
#pragma once

#include <string>
#include <string_view>

#include "ingest/wire/feed.hpp"

namespace lacuna::wire {

std::string save_feeds(const FeedTable& feeds);
// Throws Error, and changes nothing, if the bytes are damaged or from a later release.
void restore_feeds(std::string_view saved, FeedTable& feeds);

}  // namespace lacuna::wire
