#pragma once

#include <map>
#include <string>

#include "daemon/notify/channel.hpp"

namespace lacuna::daemon {

// What a webhook has been told. It is saved, so that a restart neither repeats news nor loses it.
struct WebhookProgress {
  std::uint64_t newest_id = 0;             // every incident up to this one has been announced
  std::map<std::uint64_t, Severity> open;  // those whose end has not been

  bool operator==(const WebhookProgress&) const = default;
};

// One message when an incident fires, one if it turns critical, and one when it ends; oldest first.
class WebhookChannel : public Channel {
 public:
  WebhookChannel(std::string page, WebhookProgress progress)
      : page_(std::move(page)), progress_(std::move(progress)) {}

  std::size_t note(const Incident& incident) override;
  void skip(const Incident& incident) override;
  std::optional<Notification> next(Timestamp now) override;

  const WebhookProgress& progress() const { return progress_; }

 private:
  std::string body(std::string_view status, const Incident& incident) const;

  std::string page_;
  WebhookProgress progress_;
  std::map<std::uint64_t, Incident> waiting_;
};

}  // namespace lacuna::daemon
