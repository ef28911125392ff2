#include "daemon/service.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/host_name.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

#include <atomic>
#include <csignal>

#include "daemon/analysis.hpp"
#include "daemon/clock.hpp"
#include "daemon/cluster/publisher.hpp"
#include "daemon/cluster/subscriber.hpp"
#include "daemon/control_api.hpp"
#include "daemon/http_server.hpp"
#include "daemon/intake.hpp"
#include "daemon/page/page.hpp"
#include "daemon/read_api.hpp"
#include "daemon/supervisor.hpp"

namespace lacuna::daemon {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;

// The loop counts ticks and not the wall clock's time, which may jump.
constexpr Duration tick_interval = 100ms;
constexpr std::uint64_t ticks_between_saves = 1s / tick_interval;
// Templates are saved whole, while the sockets wait. That takes no more than one part in this many of the
// time.
constexpr int save_time_share = 20;
constexpr std::uint64_t ticks_between_scans = 5s / tick_interval;
// Clients wait this long for a restore, rather than be shown a daemon with no incidents.
constexpr Duration restore_patience = 5s;

constexpr std::string_view intake_record_prefix = "intake/";

// Compares only what a reload cannot change.
std::vector<std::string_view> keys_that_need_a_restart(const Options& running, const Options& wanted) {
  const auto model = [](const Options& options) {
    return std::tie(options.backend, options.model.method, options.model.rank, options.model.max_pairs,
                    options.model.threads);
  };
  const auto window = [](const Options& options) {
    return std::tie(options.bin, options.lateness, options.model.window);
  };
  const auto listen = [](const Options& options) {
    return std::tie(options.http, options.access, options.receiver.addresses);
  };
  const auto sockets = [](const Options& options) {
    return std::tie(options.receiver.buffer_bytes, options.receiver.sockets);
  };
  std::vector<std::string_view> keys;
  if (listen(running) != listen(wanted)) keys.emplace_back("[listen]");
  if (sockets(running) != sockets(wanted)) keys.emplace_back("the sockets of [flows]");
  if (window(running) != window(wanted)) keys.emplace_back("[window]");
  if (model(running) != model(wanted)) keys.emplace_back("[model]");
  if (running.state != wanted.state) keys.emplace_back("[state]");
  if (running.notify != wanted.notify) keys.emplace_back("[notify]");
  if (running.cluster != wanted.cluster) keys.emplace_back("[cluster]");
  return keys;
}

std::string page_address(Address address) {
  if (address.host == "0.0.0.0" || address.host == "::") address.host = asio::ip::host_name();
  return "http://" + address.text();
}

class Service {
 public:
  explicit Service(const Inputs& inputs)
      : inputs_(inputs),
        options_(inputs.load()),
        router_(options_.access, options_.http.is_loopback()),
        http_(std::make_unique<HttpServer>(options_.http, router_)),
        intake_(options_) {
    if (options_.cluster.role == Role::edge) {
      sink_ = std::make_unique<Publisher>(options_);
    } else {
      sink_ = make_analysis();
    }
    options_.flows.mapping.reset();  // the intake has it, and a reload must be able to free it
    router_.add("GET", "/metrics", [this](const Request&, const Parameters&) { return scrape(); });
    add_intake_api(router_, intake_, *sink_, options_.cluster.role);
  }

  // Its handlers use the members that are destroyed before it would be.
  ~Service() { http_.reset(); }
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;

  void run() {
    start();
    await_signal();
    tick();
    context_.run();

    Supervisor::stopping();
    spdlog::info("stopping");
    http_.reset();
    sink_->add([this] { return intake_.finish(); });
    save_intake();
    sink_->stop();
  }

 private:
  std::unique_ptr<Analysis> make_analysis() {
    const std::string page = page_address(http_->address());
    auto analysis = options_.cluster.role == Role::analyser ? std::make_unique<Subscriber>(options_, page)
                                                            : std::make_unique<Analysis>(options_, page);
    add_read_api(router_, analysis->board(), analysis->store(), true);
    add_page(router_, analysis->board(), analysis->store());
    add_control_api(router_, intake_, *analysis);
    return analysis;
  }

  void start() {
    if (!options_.http.is_loopback() && options_.access.token.empty()) {
      spdlog::warn(
          "HTTP is not on loopback and listen.token_file is not set, so routes that change anything are "
          "shut");
    }
    restore_intake();
    if (inputs_.open_primer) {
      sink_->start([this] { return inputs_.open_primer(inputs_.load()); });
    } else {
      sink_->start(nullptr);
    }
    if (const auto last = sink_->last_bin()) intake_.resume_after(*last);
    intake_.start();
    sink_->await_ready(restore_patience);
    http_->start();
    spdlog::info("serving on http://{}", http_->address().text());
  }

  void restore_intake() {
    for (const char* name : {"templates", "mapping", "feeders"}) {
      try {
        if (auto bytes = sink_->store().record(std::string(intake_record_prefix) + name))
          intake_.restore({name, *bytes});
      } catch (const Error& error) {
        spdlog::warn("the saved {} cannot be used, and will be learnt again: {}", name, error.what());
      }
    }
  }

  void save_intake() {
    const auto began = std::chrono::steady_clock::now();
    pipeline::Changes changes;
    for (SavedPart& part : intake_.changed_parts()) {
      changes.records[std::string(intake_record_prefix) + part.name] = std::move(part.bytes);
    }
    if (changes.records.empty()) return;
    sink_->store().commit(std::move(changes));
    next_save_ = began + (std::chrono::steady_clock::now() - began) * save_time_share;
  }

  void await_signal() {
    signals_.async_wait([this](const boost::system::error_code&, int signal) {
      if (signal != SIGHUP) {
        context_.stop();
        return;
      }
      reload();
      await_signal();
    });
  }

  void reload() {
    try {
      const Options wanted = inputs_.load();
      intake_.reconfigure(wanted);
      sink_->reconfigure(wanted);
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
    sink_->add([this] { return intake_.advance(wall_clock()); });
    if (sink_->is_ready() && !std::exchange(announced_, true)) Supervisor::ready();
    if (ticks_ % ticks_between_saves == 0) {
      if (std::chrono::steady_clock::now() >= next_save_) save_intake();
      sink_->tend();
    }
    if (ticks_ % ticks_between_scans == 0)
      sink_->scan_open_bins([this] { return intake_.open_bins(); }, wall_clock());
    if (!sink_->is_stuck()) supervisor_.alive();
    ++ticks_;
    timer_.expires_after(tick_interval);
    timer_.async_wait([this](const boost::system::error_code&) { tick(); });
  }

  Response scrape() const {
    Exposition metrics;
    sink_->expose(metrics, wall_clock());
    intake_.expose(metrics);
    metrics.gauge("config_reload_failed", "1 if the last reload was refused.").add(reload_failed_ ? 1 : 0);
    metrics.gauge("start_time_seconds", "When the daemon started.").add(unix_seconds(started_));
    return {.content_type = std::string(Exposition::content_type), .body = std::move(metrics).text()};
  }

  const Inputs& inputs_;
  Timestamp started_ = wall_clock();
  asio::io_context context_{1};
  asio::signal_set signals_{context_, SIGHUP, SIGINT, SIGTERM};  // early, so that none is lost while starting
  asio::steady_timer timer_{context_};
  Options options_;
  Router router_;
  std::unique_ptr<HttpServer> http_;
  Intake intake_;
  std::unique_ptr<Sink> sink_;
  Supervisor supervisor_;
  std::uint64_t ticks_ = 0;
  std::chrono::steady_clock::time_point next_save_;
  bool announced_ = false;
  std::atomic<bool> reload_failed_ = false;
};

}  // namespace

void serve(const Inputs& inputs) {
  std::signal(SIGPIPE, SIG_IGN);  // a log reader or a receiver that goes away is no reason to stop
  Service(inputs).run();
}

}  // namespace lacuna::daemon
