#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace lacuna::daemon {

// "host:port" of an http or https URL: the part that is safe to log, since paths often hold secrets.
// Empty for any other text.
std::optional<std::string> host_of(const std::string& url);

// One segment of a path, or one name or value of a query, with its %XX escapes and plus signs decoded.
// Empty if an escape is malformed.
std::optional<std::string> url_decoded(std::string_view text);

}  // namespace lacuna::daemon
