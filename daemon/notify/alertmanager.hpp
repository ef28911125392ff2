#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "daemon/notify/channel.hpp"

namespace lacuna::daemon {

// Alertmanager keeps nothing for long, so it is sent every open incident on each change and once a minute,
// and each resolution three times. An alert's labels are its identity, and hold only what another Lacuna that
// watches the same traffic would also say; an incident that turns critical resolves its warning.
//
// An alert's times are those at which Alertmanager is told, as with Prometheus. It counts `group_wait` from
// `startsAt`, so an incident's own start, some minutes back, would leave no time for inhibitions to arrive.
class AlertmanagerChannel : public Channel {
 public:
  explicit AlertmanagerChannel(std::string page, Progress progress = {})
      : Channel(std::move(progress)), page_(std::move(page)) {}

  std::size_t note(const Incident& incident) override;
  std::optional<Notification> next(Timestamp now) override;

 private:
  using Labels = std::tuple<std::string, std::string, Measure, Severity, std::string, lacuna::Labels>;

  static constexpr int resolution_sends = 3;

  struct Resolution {
    Incident incident;
    std::uint64_t version = 0;
    std::optional<Timestamp> starts;  // each is empty until Alertmanager has been told it
    std::optional<Timestamp> ends;
    int sends_left = resolution_sends;
  };

  static Labels labels_of(const Incident& incident);
  std::optional<Timestamp> firing_since(const Incident& incident) const;
  void resolve(const Incident& incident);
  std::string body(Timestamp now) const;
  void note_delivery(Timestamp now, std::uint64_t version, const std::vector<Incident>& firing);

  std::string page_;
  std::map<std::uint64_t, Incident> open_;
  std::map<Labels, Resolution> resolved_;
  std::uint64_t version_ = 0;  // counts the changes of labels
  std::uint64_t delivered_version_ = 0;
  Timestamp delivered_at_;
};

}  // namespace lacuna::daemon
