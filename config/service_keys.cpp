#include "config/service_keys.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "config/alert_keys.hpp"
#include "core/error.hpp"
#include "daemon/http/hosts.hpp"
#include "daemon/http/url.hpp"
#include "ingest/text/file.hpp"
#include "pipeline/cluster/message.hpp"

namespace lacuna::config {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_secret_bytes = 64U << 10U;

std::string token_in(const Value& value) {
  const std::string token = read_secret(readable_file(value)).value_or("");
  if (token.empty() || !std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter <= '~'; }))
    value.fail("must name a file that holds one word of ASCII, the token, shorter than 64 KiB");
  return token;
}

std::string url(const Value& value) {
  // Not must_be, which would repeat the value, and a URL may hold a secret.
  if (!daemon::host_of(value.text())) value.fail("must be a URL that begins with http:// or https://");
  return value.text();
}

std::string host_name(const Value& value) {
  constexpr std::size_t longest = 253;
  const std::string name = value.text();
  const auto is_allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_';
  };
  if (name.empty() || name.size() > longest || !std::ranges::all_of(name, is_allowed))
    value.must_be("a host's name, with no port");
  return daemon::host_name(name);
}

Key target_keys(std::string_view name, std::vector<daemon::HttpTarget>& targets) {
  return {name, [&](const Value&) { targets.emplace_back(); },
          http_target_keys([&]() -> daemon::HttpTarget& { return targets.back(); })};
}

Key command_keys(std::vector<daemon::CommandHook>& hooks) {
  const auto run = [&](const Value& list) {
    std::vector<std::string>& words = hooks.back().run;
    list.each([&](const Value& value) {
      words.push_back(words.empty() ? std::filesystem::absolute(value.path()).string() : value.text());
    });
    if (words.empty() || access(words.front().c_str(), X_OK) != 0 ||
        std::filesystem::is_directory(words.front()))
      list.fail(
          R"(must be the path of a program and then its arguments, as in ["/usr/local/bin/page", "--loud"]; no shell is used)");
  };
  return {"command",
          [&](const Value&) { hooks.emplace_back(); },
          {{.name = "run", .read = run, .required = true},
           {"labels", [&](const Value& value) { hooks.back().labels = labels_of(value); }},
           {"timeout", [&](const Value& value) { hooks.back().timeout = value.duration(100ms, 5min); }},
           {"dry_run", [&](const Value& value) { hooks.back().dry_run = value.boolean(); }}}};
}

std::string cluster_name(const Value& value) {
  if (!pipeline::is_cluster_name(value.text()))
    value.must_be("up to 64 letters, digits, hyphens and underscores");
  return value.text();
}

std::string broker_url(const Value& value) {
  std::string text = value.text();
  if (!text.starts_with("nats://") && !text.starts_with("tls://"))
    value.fail("must be URLs that begin with nats:// or tls://");
  return text;
}

}  // namespace

std::filesystem::path readable_file(const Value& value) {
  std::filesystem::path path = value.path();
  if (!std::ifstream(path))
    value.fail("names " + path.string() +
               ", which cannot be read: " + std::generic_category().message(errno));
  return path;
}

std::optional<std::string> read_secret(const std::filesystem::path& path) {
  constexpr std::string_view blanks = " \t\n\v\f\r";
  text::File file = text::File::open(path);
  file.decode_text();
  std::string secret(file.peek(most_secret_bytes));
  secret.erase(secret.find_last_not_of(blanks) + 1).erase(0, secret.find_first_not_of(blanks));
  const bool is_one_line = std::ranges::none_of(secret, [](unsigned char letter) { return letter < ' '; });
  if (secret.empty() || !is_one_line || secret.size() >= most_secret_bytes) return std::nullopt;
  return secret;
}

std::vector<Key> http_target_keys(const std::function<daemon::HttpTarget&()>& target) {
  return {{.name = "url", .read = [=](const Value& value) { target().url = url(value); }, .required = true},
          {"token_file", [=](const Value& value) { target().token = token_in(value); }},
          {"ca_file", [=](const Value& value) { target().ca_file = readable_file(value); }},
          {"certificate_file", [=](const Value& value) { target().certificate = readable_file(value); }},
          {"key_file", [=](const Value& value) { target().key = readable_file(value); }},
          {"timeout", [=](const Value& value) { target().timeout = value.duration(100ms, 5min); }}};
}

Key listen_keys(daemon::Options& options) {
  daemon::Access& access = options.access;
  const auto check = [&](const Value& table) {
    if (access.token_to_read && access.token.empty())
      table.fail("has token_to_read, so it needs a token_file");
  };
  const auto hosts = [&](const Value& list) {
    list.each([&](const Value& value) { access.hosts.insert(host_name(value)); });
  };
  return {.name = "listen",
          .keys = {{"http",
                    [&](const Value& value) {
                      options.http = value.parsed(daemon::parse_endpoint, daemon::endpoint_form);
                    }},
                   {"hosts", hosts},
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
                   target_keys("webhook", notify.webhooks),
                   command_keys(notify.commands)}};
}

Key cluster_keys(daemon::ClusterOptions& cluster) {
  using daemon::Role;
  const auto role = [&](const Value& value) {
    cluster.role =
        value.choice<Role>({{"single", Role::single}, {"edge", Role::edge}, {"analyser", Role::analyser}});
  };
  const auto brokers = [&](const Value& list) {
    list.each([&](const Value& value) { cluster.brokers.push_back(broker_url(value)); });
  };
  const auto retired = [&](const Value& list) {
    list.each([&](const Value& value) { cluster.retired_edges.insert(cluster_name(value)); });
  };
  const auto check = [&](const Value& table) {
    if (cluster.role != Role::single && cluster.brokers.empty()) table.fail("needs the key 'brokers'");
    if (cluster.role == Role::edge && cluster.name.empty()) table.fail("needs the key 'name' for an edge");
  };
  return {
      .name = "cluster",
      .keys = {{.name = "role", .read = role, .required = true},
               {"name", [&](const Value& value) { cluster.name = cluster_name(value); }},
               {"brokers", brokers},
               {"stream", [&](const Value& value) { cluster.stream = cluster_name(value); }},
               {"replicas", [&](const Value& value) { cluster.replicas = value.integer(1, 5); }},
               {"token_file", [&](const Value& value) { cluster.token = token_in(value); }},
               {"credentials_file",
                [&](const Value& value) { cluster.credentials_file = readable_file(value); }},
               {"ca_file", [&](const Value& value) { cluster.ca_file = readable_file(value); }},
               {"certificate_file", [&](const Value& value) { cluster.certificate = readable_file(value); }},
               {"key_file", [&](const Value& value) { cluster.key = readable_file(value); }},
               {"spool_mib",
                [&](const Value& value) { cluster.spool_bytes = value.integer(1, 1 << 20) << 20U; }},
               {"patience", [&](const Value& value) { cluster.patience = value.duration(0s, 1h); }},
               {"revisable", [&](const Value& value) { cluster.revisable = value.duration(0s, 366 * 24h); }},
               {"retired_edges", retired}},
      .check = check};
}

void check_role(const daemon::Options& options, const std::filesystem::path& file) {
  const bool takes_flows = !options.receiver.addresses.empty();
  if (options.cluster.role == daemon::Role::analyser && takes_flows) {
    throw InputError(file.string(), "an analyser reads only its stream, so listen.flows must be empty");
  }
  if (options.cluster.role == daemon::Role::analyser && !options.prometheus.empty())
    throw InputError(file.string(),
                     "an analyser reads only its stream, so [[prometheus]] belongs on an edge");
  if (options.cluster.role != daemon::Role::edge) return;
  if (!options.state.directory)
    throw InputError(file.string(), "an edge needs state.directory for its spool");
  if (takes_flows && !options.flows.mapping) {
    throw InputError(
        file.string(),
        "an edge needs nodes or a prefix file, since each edge would pick other nodes by itself");
  }
}

}  // namespace lacuna::config
