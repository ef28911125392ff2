#include "daemon/notify/sender.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "daemon/wall_clock.hpp"

namespace lacuna::daemon {

using namespace std::chrono_literals;

namespace {

// With no news, the channel is asked this often whether a resend is due.
constexpr Duration idle_poll_interval = 5s;
constexpr Duration shortest_retry_pause = 1s;
constexpr Duration longest_retry_pause = 30s;

}  // namespace

Sender::Sender(std::string name, const HttpTarget& target, std::unique_ptr<Channel> channel)
    : Sender(
          std::move(name),
          [client = std::make_shared<HttpClient>(target)](const Notification& message,
                                                          const std::stop_token& stop) {
            return client->post(message.body, stop);
          },
          std::move(channel)) {}

Sender::Sender(std::string name, Deliver deliver, std::unique_ptr<Channel> channel)
    : name_(std::move(name)), deliver_(std::move(deliver)), channel_(std::move(channel)) {}

void Sender::start() {
  thread_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
}

void Sender::note(std::span<const Incident> incidents) {
  const std::scoped_lock lock(mutex_);
  for (const Incident& incident : incidents) health_.dropped += channel_->note(incident);
  has_news_ = true;
  changed_.notify_one();
}

void Sender::skip(std::span<const Incident> incidents) {
  const std::scoped_lock lock(mutex_);
  for (const Incident& incident : incidents) channel_->skip(incident);
}

Progress Sender::progress() const {
  const std::scoped_lock lock(mutex_);
  return channel_->progress();
}

void Sender::work(const std::stop_token& stop) {
  Duration pause = 0s;
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    has_news_ = false;
    const auto message = channel_->next(wall_clock());
    if (!message) {
      changed_.wait_for(lock, stop, idle_poll_interval, [this] { return has_news_; });
      continue;
    }
    lock.unlock();
    const PostResult result = deliver_(*message, stop);
    lock.lock();
    if (result.kind != PostResult::Kind::try_again) {
      message->on_delivered();
      record(result);
      pause = 0s;
    } else if (!stop.stop_requested()) {
      record(result);
      pause = std::clamp(2 * pause, shortest_retry_pause, longest_retry_pause);
      changed_.wait_for(lock, stop, std::max(pause, result.retry_after), [] { return false; });
    }
  }
}

void Sender::record(const PostResult& result) {
  const bool failing = result.kind != PostResult::Kind::delivered;
  const bool was_failing = health_.failing.exchange(failing);
  if (!failing) {
    ++health_.delivered;
    if (was_failing) spdlog::info("{} takes notifications again", name_);
  } else if (result.kind == PostResult::Kind::refused) {
    ++health_.dropped;
    if (!was_failing) spdlog::error("{} refused a notification: {}", name_, result.cause);
  } else {
    ++health_.failed;
    if (!was_failing) spdlog::warn("cannot notify {}: {}; will keep trying", name_, result.cause);
  }
}

}  // namespace lacuna::daemon
