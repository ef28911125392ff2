// Turns findings into incidents, follows each against what was expected before it began, and closes it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "alerts/anomaly.hpp"
#include "alerts/scene.hpp"
#include "core/incident.hpp"

namespace lacuna::alerts {

// Findings beyond this many open incidents raise none.
inline constexpr std::size_t max_open_incidents = 1000;

// The bin that a measure's findings belong to.
struct Occasion {
  BinIndex bin{};
  Measure measure = Measure::value;
  NodeNames names;                    // by slot
  const ClosedBin* source = nullptr;  // for its top talkers
  float threshold = 0;
  float typical_rate = 0;
  bool is_open = false;
  Blame blame;
};

// An incident, with what it takes to follow it.
struct Case {
  Incident incident;
  Pair scope;
  std::vector<Claim> claims;
  std::vector<Member> members;  // ascending
  bool glimpsed = false;        // it fired before its bin had closed
  BinIndex fired{};
  BinIndex last_wrong{};
  std::int64_t calm_bins = 0;
  // In the logarithm: lately, at its worst, and at first. The last is 0 once it has jumped.
  float departure = 0;
  float worst_departure = 0;
  float first_departure = 0;
  std::optional<Severity> announced;  // in its last event

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(incident, scope.origin, scope.destination, claims, members, fired, last_wrong, calm_bins,
            glimpsed, departure, worst_departure, first_departure);
  }
};

// One tracker serves all measures, so that what shows in bytes and in packets is one incident.
class Tracker {
 public:
  Tracker(BinGrid grid, const completion::Pace& pace) : grid_(grid), pace_(pace) {}

  // Opens an incident, unless an open one already answers for the finding or can grow to.
  void raise(Finding finding, const Occasion& occasion);

  // Updates this measure's incidents from a closed bin, and closes those that are over.
  void follow(const Scene& scene, const Occasion& occasion);

  // Closes the incidents that `chosen` accepts, with this bin as their end.
  void close_if(BinIndex end, const std::function<bool(const Case&)>& chosen);

  void number_from(std::uint64_t id) { last_id_ = std::max(last_id_ + 1, id) - 1; }

  std::span<const Case> open() const { return open_; }
  std::span<const Case> ended() const { return ended_; }

  // What has happened since the last call, with an event for every open incident. Ascending by id.
  std::vector<IncidentEvent> take_events();

  // A warning that lasts this long has become the new normal.
  std::int64_t new_normal_bins() const { return pace_.hours(6); }

  template <typename Archive>
  void serialize(Archive& archive) {
    std::vector<Incident> unreported;
    archive(open_, ended_, unreported, last_id_);
    for (Case& open : open_) open.announced = open.incident.severity;
  }

 private:
  void announce(Case& open);
  void resolve(Case& open, Timestamp end);
  bool is_echo(const Finding& finding, const Occasion& occasion) const;
  bool absorbs(const Case& open, const Finding& finding, const Occasion& occasion) const;
  void follow(Case& open, const Scene& scene, const Occasion& occasion) const;

  BinGrid grid_;
  completion::Pace pace_;
  std::vector<Case> open_;
  std::vector<Case> ended_;  // in the last hours
  std::vector<IncidentEvent> events_;
  std::uint64_t last_id_ = 0;
};

}  // namespace lacuna::alerts
