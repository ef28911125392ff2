#include "daemon/notify/notifier.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "daemon/http/url.hpp"
#include "daemon/notify/alertmanager.hpp"
#include "daemon/notify/command.hpp"
#include "daemon/notify/sender.hpp"
#include "daemon/notify/webhook.hpp"
#include "pipeline/format/json_object.hpp"
#include "pipeline/format/json_writer.hpp"
#include "pipeline/state/store.hpp"

namespace lacuna::daemon {
namespace {

constexpr const char* record_name = "webhooks";  // it is part of the format, and holds every kind of receiver
constexpr const char* alertmanager_kind = "alertmanager";
constexpr const char* webhook_kind = "webhook";
constexpr const char* command_kind = "command";

// A dry run has told the program nothing.
std::string identity_of(const CommandHook& hook) {
  std::string identity = fmt::format("{}{}", hook.dry_run ? "dry run: " : "", fmt::join(hook.run, " "));
  for (const auto& [name, value] : hook.labels) identity += fmt::format(" {}={}", name, value);
  return identity;
}

std::string without_last_slash(std::string url) {
  if (url.ends_with('/')) url.pop_back();
  return url;
}

// The record has a list for each kind of receiver, which is named by the kind's plural.
std::optional<Progress> saved_progress(const pipeline::JsonObject& record, const std::string& kind,
                                       const std::string& url) {
  for (const auto& receiver : record.objects(kind + "s")) {
    if (receiver.text("url") != url) continue;
    Progress progress{.newest_id = receiver.count("newest_id")};
    for (const auto& incident : receiver.objects("open")) {
      const bool critical = incident.text("severity") == name_of(Severity::critical);
      progress.open[incident.count("id")] = {critical ? Severity::critical : Severity::warning,
                                             incident.has("since") ? incident.time("since") : Timestamp()};
    }
    return progress;
  }
  return std::nullopt;
}

void write_progress(pipeline::JsonWriter& json, const std::string& url, const Progress& progress) {
  json.begin_object().member("url", url).member("newest_id", progress.newest_id);
  json.list("open", progress.open, [&](const auto& entry) {
    const auto& [id, told] = entry;
    json.begin_object()
        .member("id", id)
        .member("severity", name_of(told.severity))
        .member("since", told.since)
        .end_object();
  });
  json.end_object();
}

}  // namespace

template <class Target>
void Notifier::add(const std::string& kind, const std::string& place, const std::string& url,
                   const Target& target, std::unique_ptr<Channel> channel) {
  const auto same_place = std::ranges::count_if(
      receivers_, [&](const Receiver& other) { return other.kind == kind && other.place == place; });
  const std::string label = same_place == 0 ? place : place + "#" + std::to_string(same_place + 1);
  receivers_.push_back(
      {kind, label, place, url, std::make_unique<Sender>(kind + " " + label, target, std::move(channel))});
}

Notifier::Notifier(const NotifyOptions& options, const std::string& page, pipeline::Store& store)
    : store_(store) {
  if (options.alertmanagers.empty() && options.webhooks.empty() && options.commands.empty()) return;
  const std::string link = without_last_slash(options.page_url.empty() ? page : options.page_url);
  const std::vector<Incident> open = store.incidents({.only_open = true});
  const std::vector<Incident> recent = store.incidents({.limit = most_waiting_incidents});
  const pipeline::JsonObject record(store.record(record_name).value_or("{}"));
  const auto progress_of = [&](const std::string& kind, const std::string& url) {
    // A new receiver hears of what is open, but not of the past.
    return saved_progress(record, kind, url)
        .value_or(Progress{.newest_id = recent.empty() ? 0 : recent.back().id});
  };
  for (HttpTarget target : options.alertmanagers) {
    const std::string route = "/api/v2/alerts";
    if (!target.url.ends_with(route)) target.url = without_last_slash(target.url) + route;
    add(alertmanager_kind, host_of(target.url).value_or(""), target.url, target,
        std::make_unique<AlertmanagerChannel>(link, progress_of(alertmanager_kind, target.url)));
  }
  for (const HttpTarget& target : options.webhooks) {
    add(webhook_kind, host_of(target.url).value_or(""), target.url, target,
        std::make_unique<WebhookChannel>(link, progress_of(webhook_kind, target.url)));
  }
  for (const CommandHook& hook : options.commands) {
    add(command_kind, std::filesystem::path(hook.run.front()).filename(), identity_of(hook),
        CommandRunner(hook),
        std::make_unique<CommandChannel>(hook.labels, progress_of(command_kind, identity_of(hook))));
  }
  for (const Receiver& receiver : receivers_) {
    receiver.sender->note(recent);
    receiver.sender->note(open);
  }
}

Notifier::~Notifier() = default;

void Notifier::start() {
  save();  // or a new receiver would be new again after a kill, and miss what had ended by then
  for (const Receiver& receiver : receivers_) receiver.sender->start();
}

void Notifier::follow(std::span<const IncidentEvent> events, bool is_history) {
  if (events.empty() || receivers_.empty()) return;
  std::vector<Incident> incidents(events.size());
  std::ranges::transform(events, incidents.begin(), &IncidentEvent::incident);
  for (const Receiver& receiver : receivers_) {
    if (is_history) {
      receiver.sender->skip(incidents);
    } else {
      receiver.sender->note(incidents);
    }
  }
}

void Notifier::save() {
  pipeline::JsonWriter json;
  json.begin_object();
  for (const std::string kind : {alertmanager_kind, webhook_kind, command_kind}) {
    json.list(kind + "s", receivers_, [&](const Receiver& receiver) {
      if (receiver.kind == kind) write_progress(json, receiver.url, receiver.sender->progress());
    });
  }
  std::string text = json.end_object().take();
  if (text == saved_) return;
  store_.commit({.records = {{record_name, text}}});
  saved_ = std::move(text);
}

void Notifier::expose(Exposition& metrics) const {
  const auto totals =
      metrics.counter("notifications_total", "Attempts to notify a receiver, by what became of them.");
  const auto failing =
      metrics.gauge("notifications_failing", "1 if the last attempt to notify a receiver failed.");
  for (const Receiver& receiver : receivers_) {
    const SenderHealth& health = receiver.sender->health();
    const auto add_total = [&](const char* outcome, std::uint64_t count) {
      totals.add(count, {{"kind", receiver.kind}, {"receiver", receiver.label}, {"outcome", outcome}});
    };
    add_total("delivered", health.delivered);
    add_total("failed", health.failed);
    add_total("dropped", health.dropped);
    failing.add(health.failing ? 1 : 0, {{"kind", receiver.kind}, {"receiver", receiver.label}});
  }
}

}  // namespace lacuna::daemon
