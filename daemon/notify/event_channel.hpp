#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "daemon/notify/channel.hpp"

namespace lacuna::daemon {

// One message when an incident fires, one if it turns critical, and one when it ends; oldest first.
class EventChannel : public Channel {
 public:
  using Channel::Channel;

  std::size_t note(const Incident& incident) override;
  std::optional<Notification> next(Timestamp now) override;

 private:
  // `status` is firing, escalated or resolved. The end of an incident whose start was told is always told.
  virtual bool tells(std::string_view /*status*/, const Incident& /*incident*/) const { return true; }
  virtual std::string body(std::string_view status, const Incident& incident) const = 0;

  std::map<std::uint64_t, Incident> waiting_;
};

}  // namespace lacuna::daemon
