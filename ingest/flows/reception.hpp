// How much of a bin a feed can be trusted for, judged from when its datagrams came and which did not.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "ingest/input.hpp"
#include "ingest/wire/flow.hpp"

namespace lacuna::flows {

using ingest::Timing;

// A half-open stretch of time.
struct Period {
  Timestamp from;
  Timestamp to;
};

// What arrived and what did not, by time of arrival.
class LossLog {
 public:
  explicit LossLog(const Timing& timing);

  // `lost` went missing since the last call. If negative, it takes back the latest losses.
  void add(Timestamp now, double received, double lost);

  // The share lost of the traffic in `bin`, which is reported up to `delay` after it flows.
  double lost_share(Period bin, Duration delay) const;

  void forget_before(Timestamp time);

 private:
  struct Slice {
    Period period;
    double received = 0;
    double lost = 0;
  };

  Duration slice_length_;
  Timestamp slice_began_;
  std::optional<Timestamp> latest_;
  std::deque<Slice> slices_;
};

// Exporters send steadily, or in bursts, or now and then. A silence is an outage only if it is
// unusual for its feed.
class PausePattern {
 public:
  void add(Period pause);

  // The longest pause that would be ordinary at `now`; zero for a feed that sends steadily.
  Duration longest_pause(Timestamp now) const;
  // The time between bursts, each of which reports on the time since the last; zero if it has none.
  Duration burst_interval(Timestamp now) const;

 private:
  double paused_share(Timestamp now) const;
  Duration median_distance(Duration from) const;

  std::deque<Period> pauses_;  // the latest few
};

struct FeedDelivery {
  float heard = 0;  // as in FeedBin
  float arrived = 1;
};

// Follows a feed of datagrams.
class Reception {
 public:
  Reception(const Timing& timing, Timestamp first_heard);

  void add(const wire::Batch& batch, Timestamp now);

  // Bins are judged in order, as they close. `sockets` holds the datagrams that the kernel dropped. Where all
  // of a `recording` is to be believed, a feed that lasts to either end of it is taken to go on beyond.
  FeedDelivery delivery_in(Period bin, bool has_flows, Timestamp now, const LossLog& sockets,
                           std::optional<Period> recording);

 private:
  struct Outage {
    Period silence;
    Period unreported;
  };

  void note_pause(Period pause, bool restarted);
  Duration delay() const;
  Duration shortest_pause() const;
  double heard_share(Period bin, bool has_flows, Timestamp now, std::optional<Period> recording) const;

  Timing timing_;
  Timestamp first_heard_;
  Timestamp last_heard_;
  PausePattern pattern_;
  std::deque<Outage> outages_;
  LossLog records_;
  LossLog readable_;  // datagrams, less those that lack a template
  // The age of the oldest traffic in a batch, at its highest in this period and the one before.
  Duration delay_{0};
  Duration earlier_delay_{0};
  Timestamp delay_period_began_;
};

// Follows a feed from a flow log, which has neither sequence numbers nor signs of life.
class LogReception {
 public:
  void add(const wire::Batch& batch);

  // `followed`: the next bin has flows too, or it is too soon to tell.
  FeedDelivery delivery_in(Period bin, bool has_flows, bool followed, bool believe_edges);

 private:
  std::optional<Period> span_;
  std::uint64_t flows_ = 0;
  Timestamp filled_until_;
};

}  // namespace lacuna::flows
