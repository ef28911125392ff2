#include "ingest/flows/flow_source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <mutex>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "ingest/flows/collector.hpp"
#include "ingest/flows/coverage.hpp"
#include "ingest/flows/warnings.hpp"
#include "ingest/recording.hpp"
#include "ingest/recordings/capture_reader.hpp"
#include "ingest/recordings/flow_log_reader.hpp"

namespace lacuna::flows {
namespace {

using namespace std::chrono_literals;

// A record whose time is this far from those on both sides of it is left out.
constexpr Duration stray_distance = 180 * 24h;

// A datagram or a logged flow, kept until the next has shown whether its time can be believed.
struct TimedRecord {
  Timestamp time;
  std::optional<wire::LoggedFlow> logged;
  wire::Datagram datagram;
  std::vector<std::uint8_t> payload;
};

// The records of all inputs, less any one whose time is months away from those around it.
class Records {
 public:
  Records(text::FileList inputs, const ingest::SourceOptions& options)
      : inputs_(std::move(inputs)),
        options_(options),
        name_(inputs_.current()->name()),
        are_captures_(recordings::is_capture(*inputs_.current())) {}

  bool are_captures() const { return are_captures_; }
  const std::string& name() const { return name_; }
  double progress() const { return inputs_.progress(); }
  std::uint64_t strays() const { return strays_; }
  const std::set<std::string_view>& log_warnings() const { return log_warnings_; }

  std::optional<TimedRecord> next() {
    for (;;) {
      while (ahead_.size() < 3 && read()) {
      }
      if (ahead_.empty()) return std::nullopt;
      TimedRecord record = std::move(ahead_.front());
      ahead_.pop_front();
      if (is_stray(record.time)) {
        ++strays_;
        continue;
      }
      previous_ = record.time;
      return record;
    }
  }

 private:
  bool is_stray(Timestamp time) const {
    const auto far = [](Timestamp first, Timestamp second) {
      return std::chrono::abs(first - second) > stray_distance;
    };
    if (previous_) return far(time, *previous_) && (ahead_.empty() || far(time, ahead_[0].time));
    return ahead_.size() == 2 && far(time, ahead_[0].time) && far(time, ahead_[1].time);
  }

  bool read() {
    for (; text::File* input = inputs_.current(); inputs_.advance()) {
      if (!capture_ && !log_) open(*input);
      if (const auto datagram = capture_ ? capture_->next() : std::nullopt) {
        ahead_.push_back(
            {datagram->arrival, {}, *datagram, {datagram->payload.begin(), datagram->payload.end()}});
        return true;
      }
      if (const auto logged = log_ ? log_->next() : std::nullopt) {
        ahead_.push_back({logged->arrival, logged});
        return true;
      }
      if (capture_) warn_of(capture_->counts(), input->name());
      if (log_) log_warnings_.insert(log_->warnings().begin(), log_->warnings().end());
      capture_.reset();
      log_.reset();
    }
    return false;
  }

  void open(text::File& input) {
    if (input.name() != name_) name_ = "the inputs";
    if (input.peek().empty()) return;
    if (recordings::is_capture(input) != are_captures_ || !holds_flows(input, options_)) {
      throw InputError(input.name(),
                       fmt::format("is not {}, as the first input is; inputs must be of one kind",
                                   are_captures_ ? "a capture" : "a flow log"));
    }
    if (are_captures_) {
      capture_.emplace(input);
    } else {
      log_.emplace(input, options_.trace.time_parser());
    }
  }

  void warn_of(const recordings::CaptureCounts& counts, const std::string& name) const {
    if (!options_.on_warning) return;
    if (counts.ends_early) options_.on_warning(name + ": ends in the middle of a frame");
    if (counts.truncated > 0) {
      options_.on_warning(
          fmt::format("{}: {} datagrams were cut short; capture with -s 0", name, counts.truncated));
    }
    if (counts.fragments_dropped > 0) {
      options_.on_warning(
          fmt::format("{}: {} IP fragments never made a whole datagram; capture by host, not by port", name,
                      counts.fragments_dropped));
    }
  }

  text::FileList inputs_;
  const ingest::SourceOptions& options_;
  std::string name_;
  bool are_captures_;
  std::optional<recordings::CaptureReader> capture_;
  std::optional<recordings::FlowLogReader> log_;
  std::deque<TimedRecord> ahead_;
  std::optional<Timestamp> previous_;
  std::uint64_t strays_ = 0;
  std::set<std::string_view> log_warnings_;
};

class FlowSource final : public ingest::Recording {
 public:
  FlowSource(text::FileList inputs, ingest::SourceOptions options)
      : Recording(options.lateness),
        options_(std::move(options)),
        timing_{{options_.bin.value_or(BinGrid().width)}, options_.lateness},
        records_(std::move(inputs), options_),
        streams_(records_.are_captures() && !options_.hindsight),
        collector_(timing_, options_.flows, options_.hindsight ? Mode::hindsight : Mode::replay),
        coverage_(timing_.grid, options_.flows.limits) {
    while (!streams_ && !ended_) {
      read_one_second();
      keep(collector_.close_if_crowded());
    }
    bin_count_ = ready_.size();
    if (options_.hindsight) learn_pairs_ahead();
    read_until_a_bin_closes();
    options_.on_reading = nullptr;
  }

  BinGrid grid() const override { return timing_.grid; }

  double progress() const override {
    return streams_ ? records_.progress() : 1 - static_cast<double>(ready_.size()) / bin_count_;
  }

  Health flow_health() const override {
    const std::scoped_lock lock(health_mutex_);
    return health_;
  }

 private:
  std::optional<Timestamp> read_on() override {
    if (!ended_) read_one_second();
    if (waiting_) return waiting_->time;
    return ready_.empty() ? std::nullopt : std::optional(timing_.grid.end_of(ready_.front().index));
  }

  ingest::Watermark watermark(Timestamp now) override {
    return ended_ ? ingest::Complete{ready_.front().index} : collector_.watermark(now);
  }

  std::vector<ClosedBin> close_through(BinIndex last) override {
    keep(collector_.close_through(last));
    std::vector<ClosedBin> closed;
    for (; !ready_.empty() && ready_.front().index <= last; ready_.pop_front()) {
      closed.push_back(coverage_.resolve(std::move(ready_.front())));
    }
    return closed;
  }

  // Collects records up to the first whose time lies in another second, which waits until the bins that are
  // due before it have closed.
  void read_one_second() {
    const auto second_of = [](const TimedRecord& record) {
      return std::chrono::floor<std::chrono::seconds>(record.time);
    };
    do {
      if (waiting_) collect(*waiting_);
      waiting_ = records_.next();
    } while (waiting_ && second_of(*waiting_) == second_);
    if (waiting_) {
      second_ = second_of(*waiting_);
      pass_on_notices();
    } else {
      finish();
    }
    if (options_.on_reading) options_.on_reading(records_.progress());
  }

  void collect(TimedRecord& record) {
    if (record.logged) {
      collector_.read(*record.logged);
    } else {
      record.datagram.payload = record.payload;
      collector_.receive(record.datagram);
    }
  }

  void keep(std::vector<SealedBin> bins) {
    pass_on_notices();
    if (bins.empty()) return;
    for (SealedBin& sealed : bins) {
      check_span(sealed.bin.index);
      ready_.push_back(options_.hindsight ? std::move(sealed.bin)
                                          : with_talkers(std::move(sealed), timing_.grid.width));
    }
    publish();
  }

  void publish() {
    const std::scoped_lock lock(health_mutex_);
    health_ = collector_.health();
  }

  void check_span(BinIndex bin) {
    const BinIndex first = first_bin_.value_or(bin);
    first_bin_ = first;
    if (bin - first < options_.trace.limits.bins) return;
    throw InputError(
        records_.name(),
        fmt::format("from {} to {} is more than the limit of {} bins of {}; split the recording, or "
                    "choose a wider --bin",
                    format_time(timing_.grid.start_of(first)), format_time(timing_.grid.start_of(bin)),
                    options_.trace.limits.bins, format_duration(timing_.grid.width)));
  }

  void finish() {
    ended_ = true;
    keep(collector_.flush());
    publish();
    const Health health = flow_health();
    if (health.records == 0) {
      throw InputError(records_.name(),
                       records_.are_captures()
                           ? "no flow records were found; `lacuna inspect` shows what it holds"
                           : "no flow records were found");
    }
    for (const std::string& warning : Warnings(1).review(health)) warn(warning);
    std::uint64_t without_template = 0;
    for (const ExporterHealth& exporter : health.exporters) {
      for (const wire::FeedHealth& feed : exporter.feeds) {
        without_template += feed.sets_dropped + feed.missing_templates.size();
      }
    }
    if (without_template > 0) warn("left out: data whose template never came; `lacuna inspect` says whose");
    for (const std::string_view warning : records_.log_warnings()) warn(std::string(warning));
    warn_of(records_.strays(), "records whose times are months from the rest");
    warn_of(health.datagrams.malformed, "malformed datagrams");
    warn_of(health.datagrams.not_allowed, "datagrams from outside listen.allow");
    warn_of(health.bytes.late, "bytes that came after their bins had closed; see window.lateness");
    warn_of(health.bytes.unmapped, "bytes in flows that have nothing to map them by");
    warn_of(health.bytes.dropped, "bytes that the exporters did not forward");
  }

  // The automatic mapping only ever adds nodes, so the last bin's names serve for all.
  void learn_pairs_ahead() {
    if (ready_.empty()) return;
    for (PartialBin& bin : ready_) bin.nodes = ready_.back().nodes;
    coverage_.learn_pairs_ahead(ready_);
  }

  void pass_on_notices() {
    for (const std::string& notice : collector_.take_notices()) warn(notice);
  }
  void warn(const std::string& warning) const {
    if (options_.on_warning) options_.on_warning(warning);
  }
  void warn_of(double count, std::string_view what) const {
    if (count > 0) warn(fmt::format("left out: {:.0f} {}", count, what));
  }

  ingest::SourceOptions options_;
  Timing timing_;
  Records records_;
  bool streams_;  // bins close as the recording's time passes; otherwise it is all read first
  Collector collector_;
  Coverage coverage_;
  std::deque<PartialBin> ready_;  // out of the collector, and not yet handed over
  std::size_t bin_count_ = 0;
  std::optional<BinIndex> first_bin_;
  std::optional<TimedRecord> waiting_;  // the first record of the next second
  std::chrono::sys_seconds second_;
  bool ended_ = false;
  mutable std::mutex health_mutex_;
  Health health_;
};

}  // namespace

bool holds_flows(text::File& input, const ingest::SourceOptions& options) {
  if (recordings::is_capture(input)) return true;
  input.decode_text(options.trace.encoding);
  return recordings::is_flow_log(input);
}

std::unique_ptr<ingest::BinSource> open_flows(text::FileList inputs, const ingest::SourceOptions& options) {
  if (options.bin && *options.bin < 1s) throw Error("a bin is at least 1s wide");
  return std::make_unique<FlowSource>(std::move(inputs), options);
}

}  // namespace lacuna::flows
