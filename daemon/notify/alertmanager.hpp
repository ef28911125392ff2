#pragma once

#include <map>
#include <string>
#include <tuple>

#include "daemon/notify/channel.hpp"

namespace lacuna::daemon {

// Alertmanager keeps nothing for long, so it is sent every open incident on each change and once a minute,
// and each resolution three times. An alert's labels are its identity, and hold only what another Lacuna that
// watches the same traffic would also say; an incident that turns critical resolves its warning.
class AlertmanagerChannel : public Channel {
 public:
  explicit AlertmanagerChannel(std::string page) : page_(std::move(page)) {}

  std::size_t note(const Incident& incident) override;
  std::optional<Notification> next(Timestamp now) override;

 private:
  using Labels = std::tuple<std::string, std::string, Measure, Severity>;

  static constexpr int resolution_sends = 3;

  struct Resolution {
    Incident incident;
    std::uint64_t version = 0;
    int sends_left = resolution_sends;
  };

  static Labels labels_of(const Incident& incident);
  std::string body(Timestamp now) const;

  std::string page_;
  std::map<std::uint64_t, Incident> open_;
  std::map<Labels, Resolution> resolved_;
  std::uint64_t version_ = 0;  // counts the changes of labels
  std::uint64_t delivered_version_ = 0;
  Timestamp delivered_at_;
};

}  // namespace lacuna::daemon
