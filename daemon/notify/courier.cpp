#include "daemon/notify/courier.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "daemon/clock.hpp"

namespace lacuna::daemon {

using namespace std::chrono_literals;

Courier::Courier(std::string name, const Target& target, std::unique_ptr<Channel> channel)
    : name_(std::move(name)), poster_(target), channel_(std::move(channel)) {}

void Courier::start() {
  thread_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
}

void Courier::note(std::span<const Incident> incidents) {
  const std::scoped_lock lock(mutex_);
  for (const Incident& incident : incidents) health_.dropped += channel_->note(incident);
  has_news_ = true;
  changed_.notify_one();
}

void Courier::pass_over(std::span<const Incident> incidents) {
  const std::scoped_lock lock(mutex_);
  for (const Incident& incident : incidents) channel_->pass_over(incident);
}

void Courier::inspect(const std::function<void(const Channel&)>& look) const {
  const std::scoped_lock lock(mutex_);
  look(*channel_);
}

void Courier::work(const std::stop_token& stop) {
  Duration pause = 0s;
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    has_news_ = false;
    const auto message = channel_->next(wall_clock());
    if (!message) {
      changed_.wait_for(lock, stop, 5s, [this] { return has_news_; });
      continue;
    }
    lock.unlock();
    const PostResult result = poster_.post(message->body, stop);
    lock.lock();
    if (result.kind != PostResult::Kind::try_again) {
      message->on_delivered();
      record(result);
      pause = 0s;
    } else if (!stop.stop_requested()) {
      record(result);
      pause = std::clamp<Duration>(2 * pause, 1s, 30s);
      changed_.wait_for(lock, stop, pause, [] { return false; });
    }
  }
}

void Courier::record(const PostResult& result) {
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
