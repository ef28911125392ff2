// Keeps track of what one receiver of notifications has still to be told. It has no clock and no socket.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "core/incident.hpp"

namespace lacuna::daemon {

// Incidents that wait for one receiver. Past this, the oldest that have ended are given up.
inline constexpr std::size_t most_waiting_incidents = 10'000;

struct Notification {
  std::string body;
  std::function<void()> on_delivered;
};

class Channel {
 public:
  virtual ~Channel() = default;

  // Takes an incident's latest state. Returns how many others were given up to make room.
  virtual std::size_t note(const Incident& incident) = 0;

  // Takes an incident from the past, which is not announced unless it is noted later and is still open.
  virtual void skip(const Incident& /*incident*/) {}

  // What to send now, if anything. Until its on_delivered is called, the same news is offered again.
  virtual std::optional<Notification> next(Timestamp now) = 0;
};

// Where the page shows an incident. `page` has no slash at its end.
inline std::string link_to(const std::string& page, const Incident& incident) {
  return page + "/#incident=" + std::to_string(incident.id);
}

}  // namespace lacuna::daemon
