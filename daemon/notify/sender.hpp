#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <thread>

#include "daemon/http/client.hpp"
#include "daemon/notify/channel.hpp"

namespace lacuna::daemon {

struct SenderHealth {
  std::atomic<std::uint64_t> delivered = 0;
  std::atomic<std::uint64_t> failed = 0;   // attempts that will be made again
  std::atomic<std::uint64_t> dropped = 0;  // refused for good, or dropped from a full queue
  std::atomic<bool> failing = false;
};

// Sends one channel's notifications to its target, on a thread of its own so that a slow receiver holds up no
// other. A failure is retried after a pause that doubles from a second to half a minute, or as long a pause
// as the receiver asks for.
class Sender {
 public:
  using Deliver = std::function<PostResult(const Notification&, const std::stop_token&)>;

  // `name` is for logs.
  Sender(std::string name, Deliver deliver, std::unique_ptr<Channel> channel);
  Sender(std::string name, const HttpTarget& target, std::unique_ptr<Channel> channel);

  void start();
  void note(std::span<const Incident> incidents);
  void skip(std::span<const Incident> incidents);
  Progress progress() const;

  const std::string& name() const { return name_; }
  const SenderHealth& health() const { return health_; }

 private:
  void work(const std::stop_token& stop);
  void record(const PostResult& result);

  std::string name_;
  Deliver deliver_;
  SenderHealth health_;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::unique_ptr<Channel> channel_;
  bool has_news_ = false;
  std::jthread thread_;
};

}  // namespace lacuna::daemon
