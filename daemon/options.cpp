#include "daemon/options.hpp"

#include <tuple>

#include "ingest/mapping/mapping.hpp"

namespace lacuna::daemon {

std::uint64_t Options::mapping_fingerprint() const {
  return flows.mapping ? flows.mapping->fingerprint() : 0;
}

NodeNames Options::configured_nodes() const {
  return flows.mapping ? flows.mapping->nodes() : NodeTable().names();
}

std::vector<std::string_view> keys_that_need_a_restart(const Options& running, const Options& wanted) {
  const auto model = [](const Options& options) {
    return std::tie(options.backend, options.model.method, options.model.rank, options.model.max_pairs,
                    options.model.threads, options.model.memory, options.model.gpu_memory);
  };
  const auto window = [](const Options& options) {
    return std::tie(options.bin, options.lateness, options.model.window, options.model.timezone);
  };
  const auto listen = [](const Options& options) {
    return std::tie(options.http, options.access, options.receiver.addresses);
  };
  const auto sockets = [](const Options& options) {
    return std::tie(options.receiver.buffer_bytes, options.receiver.sockets);
  };
  std::vector<std::string_view> keys;
  if (listen(running) != listen(wanted)) keys.emplace_back("[listen]");
  if (sockets(running) != sockets(wanted)) keys.emplace_back("the sockets of [flows]");
  if (window(running) != window(wanted)) keys.emplace_back("[window]");
  if (model(running) != model(wanted)) keys.emplace_back("[model]");
  if (running.prometheus != wanted.prometheus) keys.emplace_back("[[prometheus]]");
  if (running.interface_sources != wanted.interface_sources) keys.emplace_back("[[interface_names]]");
  if (running.state != wanted.state) keys.emplace_back("[state]");
  if (running.notify != wanted.notify) keys.emplace_back("[notify]");
  if (running.cluster != wanted.cluster) keys.emplace_back("[cluster]");
  return keys;
}

}  // namespace lacuna::daemon
