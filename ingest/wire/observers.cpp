#include "ingest/wire/observers.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

namespace lacuna::wire {
namespace {

// No cloud's interval is longer.
constexpr std::int64_t most_minutes_a_record = 15;

std::int64_t nearest_minute(Duration time) {
  return std::chrono::floor<std::chrono::minutes>(time + std::chrono::seconds(30)).count();
}

std::uint64_t traffic_key(const LoggedFlow& logged) {
  const Flow& flow = logged.flow;
  return logged.sampled_apart
             ? Flow{.source = flow.source, .destination = flow.destination, .protocol = flow.protocol}.key()
             : flow.key();
}

}  // namespace

std::uint64_t& Observers::Minute::reported_by(std::uint32_t observer) {
  std::size_t place = 0;
  while (place + 1 < most_observers && observers[place] != 0 && observers[place] != observer) ++place;
  observers[place] = observer;
  return reported[place];
}

void Observers::keep_new(const LoggedFlow& logged, Flow& flow) {
  if (flow.bytes == 0) return;
  make_room();
  if (flow.last >= forgotten_.from && flow.last < forgotten_.to) ++unchecked_;
  newer_.from = std::min(newer_.from, flow.last);
  newer_.to = std::max(newer_.to, flow.last);

  const std::int64_t count =
      std::clamp<std::int64_t>(nearest_minute(flow.last - flow.first), 1, most_minutes_a_record);
  const std::int64_t first = nearest_minute(flow.first.time_since_epoch());
  const auto key_of = [traffic = traffic_key(logged), first](std::int64_t index) {
    return AddressHash{}({traffic, static_cast<std::uint64_t>(first + index)});
  };
  std::uint64_t left = flow.bytes;
  const auto take_up = [&](std::int64_t index) {
    Minute* const minute = left == 0 || flow.dropped ? nullptr : find(key_of(index));
    // What was delivered just before a block began, or just after it ended, was delivered.
    if (minute == nullptr || (minute->dropped && (index < 0 || index == count))) return;
    std::uint64_t& reported = minute->reported_by(logged.observer);
    const std::uint64_t taken = std::min(left, minute->counted - reported);
    reported += taken;
    left -= taken;
  };
  // The oldest go first, since no later record could reach them.
  for (std::int64_t index = -1; index <= count; ++index) take_up(index);

  for (std::int64_t index = 0; left > 0 && index < count; ++index) {
    Minute* const known = find(key_of(index));
    Minute& minute = known != nullptr ? *known : newer_.minutes[key_of(index)];
    const std::uint64_t part = left / count + (index == 0 ? left % count : 0);
    minute.counted += part;
    minute.reported_by(logged.observer) += part;
    minute.dropped |= flow.dropped;
  }
  if (left == flow.bytes) return;
  const double share = static_cast<double>(left) / static_cast<double>(flow.bytes);
  flow.packets = static_cast<std::uint64_t>(std::round(share * static_cast<double>(flow.packets)));
  flow.bytes = left;
}

Observers::Minute* Observers::find(std::uint64_t key) {
  for (Generation* generation : {&newer_, &older_}) {
    if (const auto found = generation->minutes.find(key); found != generation->minutes.end())
      return &found->second;
  }
  return nullptr;
}

void Observers::make_room() {
  if (2 * newer_.minutes.size() < most_) return;
  forgotten_.from = std::min(forgotten_.from, older_.from);
  forgotten_.to = std::max(forgotten_.to, older_.to);
  older_ = std::exchange(newer_, {});
}

}  // namespace lacuna::wire
