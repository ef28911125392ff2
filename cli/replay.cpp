#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "cli/commands.hpp"
#include "cli/read_ahead.hpp"
#include "cli/recording_flags.hpp"
#include "cli/replay_outputs.hpp"
#include "cli/shown_source.hpp"
#include "daemon/api/read_api.hpp"
#include "daemon/http/server.hpp"
#include "daemon/inputs/flows/flow_metrics.hpp"
#include "daemon/metrics/analysis_metrics.hpp"
#include "daemon/page/page.hpp"
#include "pipeline/analyser.hpp"

namespace lacuna::cli {
namespace {

using Clock = std::chrono::steady_clock;

std::unique_ptr<OutputFile> open_if_named(const std::string& path) {
  return path.empty() ? nullptr : std::make_unique<OutputFile>(path);
}

std::unique_ptr<pipeline::Store> whole_history(BinGrid grid) {
  constexpr Duration for_ever = std::chrono::years(10'000);
  return std::make_unique<pipeline::Store>(
      pipeline::StateOptions{.history = for_ever, .incident_history = for_ever}, grid);
}

daemon::Options settings_for(const ReplayFlags& flags) {
  daemon::Options settings = flags.recording.settings();
  settings.model.refines_estimates = flags.listen || !flags.report.empty() || !flags.metrics.empty();
  return settings;
}

// With --listen, the metrics of the flows must not be ahead of the bins.
std::unique_ptr<ingest::BinSource> source_for(const ReplayFlags& flags, const daemon::Options& settings) {
  std::unique_ptr<ingest::BinSource> source = flags.recording.open(settings);
  if (!flags.listen) source = std::make_unique<ReadAhead>(std::move(source));
  return std::make_unique<ShownSource>("Replaying", std::move(source));
}

// Outputs are opened before the input is read, so that a bad path is found before the long work.
class Replay {
 public:
  explicit Replay(const ReplayFlags& flags)
      : flags_(flags),
        settings_(settings_for(flags)),
        events_(open_if_named(flags.events)),
        scores_(open_if_named(flags.scores)),
        metrics_(open_if_named(flags.metrics)),
        report_(open_if_named(flags.report)),
        source_(source_for(flags, settings_)),
        grid_(source_->grid()),
        store_(flags.listen || report_ ? whole_history(grid_) : nullptr),
        analyser_({grid_, settings_.model, settings_.alerts}, store_.get()),
        routes_(settings_.access) {}

  void run() {
    if (flags_.listen) {
      listen(*flags_.listen);
    } else {
      analyser_.save_in_background();
    }
    play();
    write_outputs();
    summarise();
  }

 private:
  void listen(const daemon::Endpoint& address) {
    routes_.add_scrape([this](const daemon::Request&, const daemon::Parameters&) {
      return daemon::Response{.content_type = std::string(daemon::Exposition::content_type),
                              .body = scrape()};
    });
    daemon::add_read_api(routes_, analyser_.results(), *store_);
    daemon::add_page(routes_, analyser_.results(), *store_);
    http_.emplace(address, routes_).start();
    spdlog::info("serving on http://{}", http_->address().text());
  }

  void play() {
    std::optional<ScoreWriter> scores;
    if (scores_) scores.emplace(*scores_, grid_);
    const auto analyse = [&](const ClosedBin& bin, bool with_readings) {
      keep_pace(bin.index);
      const auto report = analyser_.add(bin, !flags_.listen, with_readings);
      for (const auto& [change, incident] : report->events)
        incidents_.insert_or_assign(incident.id, incident);
      if (scores) scores->add(*report);
    };
    if (store_ || scores) {
      while (const auto bin = source_->next()) analyse(*bin, true);
    } else {
      // The metrics show only the last bin's readings.
      for (auto next = source_->next(); next;) {
        const ClosedBin bin = std::move(*next);
        next = source_->next();
        analyse(bin, !next);
      }
    }
    analyser_.flush();
    if (scores) scores->finish();
  }

  // Waits until the bin would have closed.
  void keep_pace(BinIndex bin) {
    if (!flags_.speed && !flags_.listen) return;
    if (!first_bin_) {
      first_bin_ = bin;
      began_ = Clock::now();
    }
    const double seconds_a_bin = flags_.speed ? to_seconds(grid_.width) / *flags_.speed : 1;
    std::this_thread::sleep_until(began_ +
                                  std::chrono::duration<double>(seconds_a_bin * (bin - *first_bin_)));
  }

  std::string scrape() const {
    daemon::Exposition metrics;
    daemon::expose_analysis(metrics, analyser_.results().view(), grid_, settings_.model.backend,
                            settings_.metrics);
    daemon::expose_flows(metrics, source_->flow_health());
    return std::move(metrics).text();
  }

  void write_outputs() {
    if (events_) write_events(*events_, incidents_);
    if (metrics_) metrics_->write(scrape());
    if (report_) report_->write(daemon::render_report(analyser_.results(), *store_));
    for (const auto step : {&OutputFile::flush, &OutputFile::commit}) {
      for (OutputFile* file : {events_.get(), scores_.get(), metrics_.get(), report_.get()}) {
        if (file != nullptr) std::invoke(step, file);
      }
    }
  }

  void summarise() const {
    const auto takes_standard_output = [](const std::string& path) {
      return path == "-" || path == "/dev/stdout";
    };
    if (std::ranges::none_of(flags_.outputs(), takes_standard_output)) {
      OutputFile table("-");
      table.write(incident_table(incidents_));
      table.commit();
    }
    const pipeline::LiveView view = analyser_.results().view();
    spdlog::info("replayed {} bins of {}; incidents: {}", view.bins, format_duration(grid_.width),
                 incidents_.size());
    const auto warming_up = [](const pipeline::MeasureReport& measure) { return measure.model.warming_up; };
    if (view.report && std::ranges::any_of(view.report->measures, warming_up)) {
      spdlog::warn("the recording ended while the model was still warming up, so only floods could be found");
    }
  }

  const ReplayFlags& flags_;
  daemon::Options settings_;
  std::unique_ptr<OutputFile> events_;
  std::unique_ptr<OutputFile> scores_;
  std::unique_ptr<OutputFile> metrics_;
  std::unique_ptr<OutputFile> report_;
  std::unique_ptr<ingest::BinSource> source_;
  BinGrid grid_;
  std::unique_ptr<pipeline::Store> store_;
  pipeline::Analyser analyser_;
  Incidents incidents_;
  std::optional<BinIndex> first_bin_;
  Clock::time_point began_;
  daemon::Routes routes_;
  std::optional<daemon::HttpServer> http_;  // last, so that it stops before what its handlers use
};

}  // namespace

void replay(const ReplayFlags& flags) {
  flags.recording.check_outputs(flags.outputs());
  Replay(flags).run();
}

}  // namespace lacuna::cli
