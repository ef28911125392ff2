// A run of posted bodies, parted by form feeds, under a clock that each body's length moves.
#include <array>
#include <optional>

#include "ingest/bin_clock.hpp"
#include "ingest/measurement_binner.hpp"
#include "tests/fuzz/fuzz.hpp"

void lacuna::fuzz::run(std::string_view input) {
  using namespace std::chrono_literals;
  constexpr std::array<Duration, 7> steps{0s, 1s, 1min, 9min, -1min, 10'000h, -10'000h};
  const ingest::Timing timing{{1min}, 2min};
  ingest::MeasurementBinner binner(timing, {.open_values = 200});
  const ingest::BinClock clock(timing, {&binner});
  Timestamp now = std::chrono::sys_days(std::chrono::year(2025) / 3 / 1);
  std::optional<BinIndex> last;
  const auto check = [&](const std::vector<ClosedBin>& bins) {
    require(bins.size() <= 1000, "no timestamp allocates its span");
    for (const ClosedBin& bin : bins) {
      require(!last || *last < bin.index, "bins ascend");
      require_well_formed(bin);
      last = bin.index;
    }
  };
  while (!input.empty()) {
    const std::string_view body = input.substr(0, input.find('\f'));
    input.remove_prefix(std::min(body.size() + 1, input.size()));
    binner.add(body, now);
    check(clock.advance(now += steps.at(body.size() % steps.size())));
  }
  check(clock.flush());
  require(binner.open_bins().empty(), "a flush leaves nothing open");
}
