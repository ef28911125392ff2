#include "config/service_keys.hpp"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>

namespace lacuna::config {
namespace {

using namespace std::chrono_literals;

std::filesystem::path readable_file(const Value& value) {
  std::filesystem::path path = value.path();
  if (!std::ifstream(path))
    value.fail("names " + path.string() +
               ", which cannot be read: " + std::generic_category().message(errno));
  return path;
}

// A secret lives in a file of its own, so that the configuration can be shown to anyone.
std::string token_in(const Value& value) {
  std::ifstream file(readable_file(value));
  std::string token;
  std::string more;
  file >> token >> more;
  const bool is_plain = std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter <= '~'; });
  if (token.empty() || !more.empty() || !is_plain)
    value.fail("must name a file that holds one word of ASCII, the token");
  return token;
}

std::string url(const Value& value) {
  // Not must_be, which would repeat the value, and a URL may hold a secret.
  if (!daemon::host_of(value.text())) value.fail("must be a URL that begins with http:// or https://");
  return value.text();
}

Key target_keys(std::string_view name, std::vector<daemon::Target>& targets) {
  return {
      name,
      [&](const Value&) { targets.emplace_back(); },
      {{.name = "url",
        .read = [&](const Value& value) { targets.back().url = url(value); },
        .required = true},
       {"token_file", [&](const Value& value) { targets.back().token = token_in(value); }},
       {"ca_file", [&](const Value& value) { targets.back().ca_file = readable_file(value); }},
       {"certificate_file", [&](const Value& value) { targets.back().certificate = readable_file(value); }},
       {"key_file", [&](const Value& value) { targets.back().key = readable_file(value); }},
       {"timeout", [&](const Value& value) { targets.back().timeout = value.duration(100ms, 5min); }}}};
}

}  // namespace

Key listen_keys(daemon::Options& options) {
  daemon::Access& access = options.access;
  const auto check = [&](const Value& table) {
    if (access.token_to_read && access.token.empty())
      table.fail("has token_to_read, so it needs a token_file");
  };
  return {.name = "listen",
          .keys = {{"http",
                    [&](const Value& value) {
                      options.http = value.parsed(daemon::parse_address, daemon::address_form);
                    }},
                   {"token_file", [&](const Value& value) { access.token = token_in(value); }},
                   {"token_to_read", [&](const Value& value) { access.token_to_read = value.boolean(); }}},
          .check = check};
}

Key state_keys(pipeline::StateOptions& state) {
  constexpr Duration longest = 3660 * 24h;
  return {
      .name = "state",
      .keys = {{"directory", [&](const Value& value) { state.directory = value.path(); }},
               {"history", [&, longest](const Value& value) { state.history = value.duration(1s, longest); }},
               {"incident_history",
                [&, longest](const Value& value) { state.incident_history = value.duration(1h, longest); }}}};
}

Key notify_keys(daemon::NotifyOptions& notify) {
  return {.name = "notify",
          .keys = {{"page_url", [&](const Value& value) { notify.page_url = url(value); }},
                   target_keys("alertmanager", notify.alertmanagers),
                   target_keys("webhook", notify.webhooks)}};
}

}  // namespace lacuna::config
