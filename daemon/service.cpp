#include "daemon/service.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <atomic>
#include <csignal>

#include "daemon/analysis/analyser_thread.hpp"
#include "daemon/api/control_api.hpp"
#include "daemon/api/read_api.hpp"
#include "daemon/cluster/publisher.hpp"
#include "daemon/http/hosts.hpp"
#include "daemon/http/server.hpp"
#include "daemon/http/url.hpp"
#include "daemon/inputs/inputs.hpp"
#include "daemon/page/page.hpp"
#include "daemon/signals.hpp"
#include "daemon/systemd.hpp"
#include "daemon/wall_clock.hpp"

namespace lacuna::daemon {
namespace {

using namespace std::chrono_literals;

// The loop counts ticks and not the wall clock's time, which may jump.
constexpr Duration tick_interval = 100ms;
constexpr std::uint64_t ticks_between_saves = 1s / tick_interval;
// Sockets wait while the inputs' state is saved, so that takes no more than one part in this many of the
// time.
constexpr int save_time_share = 20;
constexpr std::uint64_t ticks_between_scans = 5s / tick_interval;
// Clients wait this long for a restore, rather than be shown a daemon with no incidents.
constexpr Duration restore_timeout = 5s;

std::string page_address(Endpoint endpoint) {
  if (endpoint.host == "0.0.0.0" || endpoint.host == "::") endpoint.host = machine_name();
  return "http://" + endpoint.text();
}

Access access_to(const Options& options) {
  Access access = options.access;
  if (const auto page = host_of(options.notify.page_url)) access.hosts.insert(host_name(*page));
  return access;
}

void expose_drops(Exposition& metrics, const HttpDrops& drops) {
  const auto reasons = metrics.counter("http_dropped_requests_total", "Requests that got no proper answer.");
  reasons.add(drops.too_slow, {{"reason", "too_slow"}});
  reasons.add(drops.displaced, {{"reason", "displaced"}});
  reasons.add(drops.busy, {{"reason", "busy"}});
  reasons.add(drops.abandoned, {{"reason", "abandoned"}});
}

class Service {
 public:
  explicit Service(const ServiceFiles& files)
      : files_(files),
        options_(files.load()),
        routes_(access_to(options_), options_.http.is_loopback()),
        http_(std::make_unique<HttpServer>(options_.http, routes_)),
        analysis_(options_.cluster.role == Role::edge
                      ? nullptr
                      : std::make_unique<AnalyserThread>(options_, page_address(http_->address()))),
        publisher_(analysis_ ? nullptr : std::make_unique<Publisher>(options_)),
        consumer_(analysis_ ? static_cast<BinConsumer&>(*analysis_) : *publisher_),
        inputs_(options_, consumer_) {
    options_.flows.mapping.reset();  // the flow input has it, and a reload must be able to free it
    add_routes();
  }

  // Its handlers use the members that are destroyed before it would be.
  ~Service() { http_.reset(); }
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;

  void run() {
    start();
    for (;;) {
      tick();
      const auto signal = signals_.await(tick_interval);
      if (signal == SIGHUP) {
        reload();
      } else if (signal) {
        break;
      }
    }
    Systemd::stopping();
    spdlog::info("stopping");
    http_.reset();
    inputs_.stop();
    consumer_.stop();
  }

 private:
  void add_routes() {
    routes_.add_scrape(
        [this, &drops = http_->drops()](const Request&, const Parameters&) { return scrape(drops); });
    add_health_api(routes_, consumer_);
    inputs_.add_routes(routes_);
    if (!analysis_) return;
    add_read_api(routes_, analysis_->results(), analysis_->store(), true);
    add_page(routes_, analysis_->results(), analysis_->store());
    add_control_api(routes_, inputs_.flows(), *analysis_);
  }

  void start() {
    if (!options_.http.is_loopback() && options_.access.token.empty()) {
      spdlog::warn(
          "HTTP is not on loopback and listen.token_file is not set, so routes that change anything are "
          "shut");
    }
    if (files_.open_primer) {
      consumer_.start([this] { return files_.open_primer(files_.load()); });
    } else {
      consumer_.start(nullptr);
    }
    inputs_.start();
    consumer_.await_ready(restore_timeout);
    http_->start();
    spdlog::info("serving on http://{}", http_->address().text());
  }

  void reload() {
    try {
      const Options wanted = files_.load();
      inputs_.reconfigure(wanted);
      consumer_.reconfigure(wanted);
      const auto ignored = keys_that_need_a_restart(options_, wanted);
      if (!ignored.empty()) spdlog::warn("changes to {} take a restart", fmt::join(ignored, ", "));
      reload_failed_ = false;
      spdlog::info("reloaded the configuration");
    } catch (const Error& error) {
      reload_failed_ = true;
      spdlog::error("{}; the old settings stay", error.what());
    }
  }

  void tick() {
    inputs_.close_due_bins();
    if (consumer_.is_ready() && !std::exchange(announced_, true)) Systemd::ready();
    if (ticks_ % ticks_between_saves == 0) {
      save();
      consumer_.check();
      inputs_.check();
    }
    if (ticks_ % ticks_between_scans == 0) {
      consumer_.scan_open_bins([this] { return inputs_.open_bins(); }, wall_clock());
    }
    if (!consumer_.is_stuck()) systemd_.alive();
    ++ticks_;
  }

  void save() {
    if (const auto began = std::chrono::steady_clock::now(); began >= next_save_) {
      inputs_.save();
      consumer_.store().return_to_directory();
      next_save_ = began + (std::chrono::steady_clock::now() - began) * save_time_share;
    }
    // An empty commit tries again whatever the disk has refused.
    if (consumer_.store().health().failing) consumer_.store().commit({});
  }

  Response scrape(const HttpDrops& drops) const {
    Exposition metrics;
    consumer_.expose(metrics, wall_clock());
    inputs_.expose(metrics);
    expose_drops(metrics, drops);
    metrics.gauge("config_reload_failed", "1 if the last reload was refused.").add(reload_failed_ ? 1 : 0);
    metrics.gauge("start_time_seconds", "When the daemon started.").add(unix_seconds(started_));
    return {.content_type = std::string(Exposition::content_type), .body = std::move(metrics).text()};
  }

  const ServiceFiles& files_;
  Timestamp started_ = wall_clock();
  Signals signals_;  // early, so that none is lost while starting
  Options options_;
  Routes routes_;
  std::unique_ptr<HttpServer> http_;
  std::unique_ptr<AnalyserThread> analysis_;  // null on an edge
  std::unique_ptr<Publisher> publisher_;      // null but on an edge
  BinConsumer& consumer_;                     // whichever of the two there is
  Inputs inputs_;
  Systemd systemd_;
  std::uint64_t ticks_ = 0;
  std::chrono::steady_clock::time_point next_save_;
  bool announced_ = false;
  std::atomic<bool> reload_failed_ = false;
};

}  // namespace

void serve(const ServiceFiles& files) {
  std::signal(SIGPIPE, SIG_IGN);  // a log reader or a receiver that goes away is no reason to stop
  Service(files).run();
}

}  // namespace lacuna::daemon
