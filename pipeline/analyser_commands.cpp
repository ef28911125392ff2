// What operators tell an analyser: verdicts and maintenance windows. docs/cluster.md gives the JSON in which
// the analysers of a cluster pass them on.
#include <spdlog/spdlog.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "pipeline/analyser.hpp"
#include "pipeline/format/incident_json.hpp"
#include "pipeline/format/json_object.hpp"
#include "pipeline/format/json_writer.hpp"

namespace lacuna::pipeline {
namespace {

// Only the newest so many false alarms hide their like.
constexpr std::size_t most_false_alarms = 1000;

// Each analyser numbers its incidents for itself, so they are known to the others by these.
struct IncidentKey {
  std::string measure;
  std::string origin;
  std::string destination;
  std::string address;

  static IncidentKey of(const Incident& incident) {
    return {std::string(name_of(incident.measure)), incident.origin, incident.destination, incident.address};
  }
  bool operator==(const IncidentKey&) const = default;
};

std::string verdict_command(const Incident& incident, const Verdict& verdict) {
  const auto [measure, origin, destination, address] = IncidentKey::of(incident);
  return JsonWriter()
      .begin_object()
      .member("verdict", name_of(verdict.kind))
      .member("time", verdict.time)
      .member("text", verdict.text)
      .member("measure", measure)
      .member("origin", origin)
      .member("destination", destination)
      .member("address", address)
      .member("fired", incident.fired)
      .member("end", incident.end)
      .end_object()
      .take();
}

Verdict verdict_in(const JsonObject& command) {
  for (auto kind = VerdictKind{}; kind <= VerdictKind::note;
       kind = static_cast<VerdictKind>(static_cast<int>(kind) + 1)) {
    if (name_of(kind) == command.text("verdict")) return {kind, command.time("time"), command.text("text")};
  }
  throw Error("its verdict is unknown");
}

}  // namespace

std::optional<Incident> Analyser::judge(std::uint64_t id, const Verdict& verdict) {
  std::optional<Incident> incident = apply_verdict(id, verdict);
  if (incident && share_) share_(verdict_command(*incident, verdict));
  return incident;
}

std::optional<Incident> Analyser::apply_verdict(std::uint64_t id, const Verdict& verdict) {
  commit();
  if (engine_->judge(id, verdict)) {
    publish(engine_->take_events());
    if (verdict.kind == VerdictKind::accept)
      flush();  // since the stored bins do not tell that this traffic is normal
  } else {
    std::optional<Incident> ended = store_->incident(id);
    if (!ended || verdict.kind == VerdictKind::accept) return std::nullopt;
    verdict.write_on(*ended);
    store_->commit({.incidents = {*ended}});
  }
  if (verdict.kind == VerdictKind::false_alarm || verdict.kind == VerdictKind::true_alarm)
    load_false_alarms();
  return store_->incident(id);
}

void Analyser::load_false_alarms() {
  engine_->set_false_alarms(
      store_->incidents({.limit = most_false_alarms, .matches = [](const Incident& incident) {
                           return incident.false_alarm.has_value();
                         }}));
}

MaintenanceWindow Analyser::schedule(MaintenanceWindow window) {
  window = add_window(std::move(window));
  if (share_)
    share_(JsonWriter().begin_object().key("schedule").literal(to_json(window)).end_object().take());
  return window;
}

MaintenanceWindow Analyser::add_window(MaintenanceWindow window) {
  std::erase_if(plan_.windows, [this, last_bin = engine_->last_bin()](const MaintenanceWindow& old) {
    return last_bin && old.until < options_.grid.start_of(*last_bin - window_bins());
  });
  if (plan_.windows.size() >= MaintenancePlan::most_windows)
    throw Error("there are already " + std::to_string(MaintenancePlan::most_windows) +
                " maintenance windows");
  window.id = plan_.next_id++;
  plan_.windows.push_back(window);
  apply_plan();
  return window;
}

bool Analyser::cancel(std::uint64_t id, Timestamp now) {
  const auto window = std::ranges::find(plan_.windows, id, &MaintenanceWindow::id);
  if (window == plan_.windows.end()) return false;
  if (share_)
    share_(JsonWriter()
               .begin_object()
               .key("cancel")
               .literal(to_json(*window))
               .member("time", now)
               .end_object()
               .take());
  end_window(window, now);
  return true;
}

void Analyser::end_window(std::vector<MaintenanceWindow>::iterator window, Timestamp now) {
  window->until = std::min(window->until, now);
  if (window->until <= window->from) plan_.windows.erase(window);
  apply_plan();
}

void Analyser::obey(std::string_view command) {
  const JsonObject json(command);
  if (!json.has("verdict")) {
    const MaintenanceWindow window =
        window_from_json(json.object(json.has("cancel") ? "cancel" : "schedule"));
    const auto known = std::ranges::find_if(
        plan_.windows, [&](const MaintenanceWindow& own) { return own.is_same(window); });
    if (known == plan_.windows.end()) {
      if (!json.has("cancel")) add_window(window);
    } else if (json.has("cancel")) {
      end_window(known, json.time("time"));
    }
    return;
  }
  commit();
  const IncidentKey key{json.text("measure"), json.text("origin"), json.text("destination"),
                        json.text("address")};
  const Timestamp fired = json.time("fired");
  // An analyser with another past may have fired a little sooner or later.
  const std::vector<Incident> overlapping =
      store_->incidents({.from = fired,
                         .to = json.has("end") ? json.time("end") : Timestamp::max(),
                         .matches = [&](const Incident& own) { return IncidentKey::of(own) == key; }});
  if (overlapping.empty()) {
    spdlog::info("another analyser has a verdict on an incident of {} that this one did not raise",
                 format_time(fired));
    return;
  }
  apply_verdict(overlapping.front().id, verdict_in(json));
}

}  // namespace lacuna::pipeline
