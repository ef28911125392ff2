// Decodes datagrams and logged flows, and adds them up in bins. It has no clock, socket or thread: `serve`,
// `replay`, `complete` and the tests hand it the time. Coverage turns its bins into closed ones.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/flows/health.hpp"
#include "ingest/flows/options.hpp"
#include "ingest/flows/reception.hpp"
#include "ingest/flows/talkers.hpp"
#include "ingest/input.hpp"
#include "ingest/wire/flow.hpp"

namespace lacuna::mapping {
struct Choice;
}

namespace lacuna::wire {
class Decoder;
}

namespace lacuna::flows {

struct Decoded;

enum class Mode : std::uint8_t {
  live,
  replay,     // as live, but datagrams may be somewhat out of order
  hindsight,  // nothing up to a day old is late, and the recording's first and last bins count as whole
};

class Collector {
 public:
  Collector(const Timing& timing, const Options& options, Mode mode = Mode::live);
  ~Collector();

  // Keeps templates, rates and open bins. Under a new mapping, the bins that are open are incomplete.
  void configure(const Options& options);

  // Many at once cost less each, since their flows wait for memory together.
  void receive(std::span<const wire::Datagram> datagrams);
  void receive(const wire::Datagram& datagram) { receive(std::span(&datagram, 1)); }
  // The same for any number of threads at once, each with a Decoded of its own. It dates the datagrams by
  // `clock`. `drops` is how many the kernel has dropped since the last ones.
  //
  // It returns whether the flows were counted beside other threads' flows. They are not at the very start,
  // while the automatic mapping is being chosen, and when a new sampling rate corrects earlier flows.
  bool receive_shared(std::span<const wire::Datagram> datagrams, std::uint64_t drops,
                      const std::function<Timestamp()>& clock, Decoded& decoded);
  // Stops those threads. While any may run, this is to be held around the use of every other member.
  struct Lock {
    std::unique_lock<std::shared_mutex> decoding;
    std::unique_lock<std::shared_mutex> counting;
  };
  [[nodiscard]] Lock lock();

  // Takes names that did not come from the exporters, or that were saved.
  void name_interfaces(std::span<const wire::InterfaceName> names);

  // A flow from a log, posted at `now`: live, or long after the fact.
  ingest::Receipt post(const wire::LoggedFlow& logged, Timestamp now);
  // A flow from a log on disk, whose order says nothing about time.
  void read(const wire::LoggedFlow& logged);

  // These three are as in ingest::Input. The collector is live once an exporter is heard, or a current flow
  // is posted; until then, posted flows are a backfill.
  ingest::Watermark watermark(Timestamp now);
  std::optional<BinIndex> last_held_before(BinIndex limit);
  std::vector<SealedBin> close_through(BinIndex last);

  // For a recording that is read whole, with no bin clock: closes the oldest bins if memory is short, and
  // all bins at the end.
  std::vector<SealedBin> close_if_crowded();
  std::vector<SealedBin> flush();

  // The totals so far of the bins that hold any, without the feeds that have just been rescaled.
  std::vector<SealedBin> open_bins();

  Health health() const;
  // What the operator should be told, since the last call.
  std::vector<std::string> take_notices();

  // For saving and restoring. The choice is null until one has been made.
  wire::Decoder& decoder();
  const mapping::Choice* choice() const;
  void restore(const mapping::Choice& choice);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lacuna::flows
