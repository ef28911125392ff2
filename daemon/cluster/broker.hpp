// One connection to NATS JetStream. It is not repaired: after any BrokerError, make another.
//
// The link may be slow. So messages are small, a time limit allows for the bytes that have to cross, and no
// more is asked for at once than the link has lately carried in a few seconds.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "core/error.hpp"
#include "daemon/cluster/options.hpp"
#include "daemon/metrics/exposition.hpp"

namespace lacuna::daemon {

class BrokerError : public Error {
 public:
  using Error::Error;
};

class Broker {
 public:
  // Connects, and makes the stream if there is none, to keep messages for `retention`. A stop closes the
  // connection, which ends any wait.
  Broker(const ClusterOptions& options, Duration retention, const std::stop_token& stop);
  ~Broker();
  Broker(const Broker&) = delete;
  Broker& operator=(const Broker&) = delete;

  std::int64_t stream_created() const;
  std::size_t message_limit() const;

  // Returns once the stream has stored it. The broker drops a repeat of an id that it saw lately, unless it
  // is empty.
  void publish(const std::string& edge, const std::string& id, std::string_view bytes);

  // The newest message of this edge. Empty if the stream has none, or will not say.
  std::optional<std::string> last_message_of(const std::string& edge);

  // Begins to read after the message that had this position and stamp. If the stream no longer has that one,
  // it may have used the position again, so reading begins at the stamp.
  void subscribe(std::uint64_t position, std::optional<Timestamp> stamp);

  // Waits a moment for messages, and visits them in the stream's order, with none left out. Returns how many
  // more the stream holds.
  using Visit = std::function<void(std::uint64_t position, Timestamp stamp, std::string_view bytes)>;
  std::uint64_t fetch(const Visit& visit);

  // Acknowledges every message that has been fetched.
  void acknowledge();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Runs `session` on one new connection after another, pausing between them, until a stop is requested.
void keep_connected(const ClusterOptions& options, Duration retention, const std::stop_token& stop,
                    std::atomic<bool>& connected, const std::function<void(Broker&)>& session);

void expose_connection(Exposition& metrics, bool is_connected);

}  // namespace lacuna::daemon
