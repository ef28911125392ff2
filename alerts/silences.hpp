// Watched pairs that are no longer reported. Any other pair that goes unmeasured is estimated, and is no
// news.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "alerts/incidents/tracker.hpp"

namespace lacuna::alerts {

class SilenceDetector {
 public:
  explicit SilenceDetector(const TimeScales& scales) : scales_(scales) {}

  // Follows this measure's silences through a closed bin, and raises new ones. The context must have the
  // frames, the policies and the muted pairs.
  void detect(const BinContext& context, Tracker& tracker);

 private:
  struct Reporting {
    std::int64_t silent_bins = 0;
    double usual_silent_bins = 0;  // between two reports, as with a pair that is probed now and then
    bool is_raised = false;
  };

  std::vector<PairForecast> newly_silent(const BinContext& context);

  TimeScales scales_;
  std::map<Pair, Reporting> pairs_;
};

}  // namespace lacuna::alerts
