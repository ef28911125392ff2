// Keeps track of what one receiver of notifications has still to be told. It has no clock and no socket.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "core/incident.hpp"

namespace lacuna::daemon {

// Incidents that wait for one receiver. Past this, the oldest that have ended are given up.
inline constexpr std::size_t most_waiting_incidents = 10'000;

// What a receiver has been told. It is saved, so that a restart neither repeats news nor loses it.
struct Progress {
  struct Told {
    Severity severity = Severity::warning;
    Timestamp since;  // when the receiver heard of that severity
  };

  std::uint64_t newest_id = 0;         // every incident up to this one has been announced
  std::map<std::uint64_t, Told> open;  // those whose end has not been
};

struct Notification {
  std::string body;
  std::function<void()> on_delivered;
  std::string status;  // where the message is about one incident
};

class Channel {
 public:
  explicit Channel(Progress progress) : progress_(std::move(progress)) {}
  virtual ~Channel() = default;

  // Takes an incident's latest state. Returns how many others were given up to make room.
  virtual std::size_t note(const Incident& incident) = 0;

  // Takes an incident from the past, which is not announced unless it is noted later and is still open.
  void skip(const Incident& incident) { progress_.newest_id = std::max(progress_.newest_id, incident.id); }

  // What to send now, if anything. Until its on_delivered is called, the same news is offered again.
  virtual std::optional<Notification> next(Timestamp now) = 0;

  const Progress& progress() const { return progress_; }

 protected:
  // Whether the receiver has heard all that there is to say of it.
  bool is_settled(const Incident& incident) const {
    return incident.end && incident.id <= progress_.newest_id && !progress_.open.contains(incident.id);
  }

  void mark_open(std::uint64_t id, Progress::Told told) {
    progress_.open[id] = told;
    progress_.newest_id = std::max(progress_.newest_id, id);
  }

  void mark_ended(std::uint64_t id) {
    give_up(id);
    progress_.newest_id = std::max(progress_.newest_id, id);
  }

  void give_up(std::uint64_t id) { progress_.open.erase(id); }

 private:
  Progress progress_;
};

// Where the page shows an incident. `page` has no slash at its end.
inline std::string link_to(const std::string& page, const Incident& incident) {
  return page + "/#incident=" + std::to_string(incident.id);
}

}  // namespace lacuna::daemon
