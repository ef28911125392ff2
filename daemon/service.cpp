#include "daemon/service.hpp"

#include <spdlog/spdlog.h>
#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

#include <atomic>
#include <csignal>

#include "daemon/http_server.hpp"
#include "daemon/intake.hpp"
#include "daemon/worker.hpp"
#include "pipeline/backend.hpp"
#include "pipeline/board.hpp"
#include "pipeline/json_writer.hpp"

namespace lacuna::daemon {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;

constexpr Duration tick_interval = 100ms;
constexpr std::size_t queue_limit_bytes = std::size_t{2} << 30U;
// Uploads can wait and datagrams cannot, so uploads are turned away long before the queue is full.
constexpr std::size_t upload_limit_bytes = queue_limit_bytes / 8;

Timestamp wall_clock() {
  return std::chrono::floor<Duration>(std::chrono::system_clock::now());
}

std::size_t bytes_of(const ClosedBin& bin) {
  std::size_t bytes = sizeof(bin);
  for (const Matrix& matrix : bin.matrices) bytes += sizeof(matrix) + matrix.cells.size() * sizeof(Cell);
  return bytes;
}

pipeline::AnalyserOptions live_analyser_options(const Options& options) {
  pipeline::AnalyserOptions live{{.width = options.bin.value_or(default_bin)}, options.model, options.alerts};
  live.model.backend = pipeline::choose_backend(options.backend);
  live.model.refit_patience = live.grid.width / 4;
  return live;
}

class Service {
 public:
  explicit Service(const Options& options)
      : options_(options),
        analysis_options_(live_analyser_options(options)),
        intake_(options),
        analyser_(analysis_options_),
        router_(options.access),
        http_(options.http, router_) {
    router_.add("GET", "/metrics", [this](const Request&, const Parameters&) { return scrape(); });
    router_.add("POST", "/api/v1/measurements",
                [this](const Request& request, const Parameters&) { return upload(request.body); });
  }

  void run() {
    asio::signal_set signals(context_, SIGINT, SIGTERM);
    signals.async_wait([this](const boost::system::error_code&, int) { context_.stop(); });
    worker_.start();
    intake_.start();
    http_.start();
    spdlog::info("serving on http://{}", http_.address().text());
    tick();
    context_.run();
    spdlog::info("stopping");
    analyse(intake_.finish());
    worker_.stop();
    worker_.check();
  }

 private:
  void tick() {
    worker_.check();
    analyse(intake_.advance(wall_clock()));
    timer_.expires_after(tick_interval);
    timer_.async_wait([this](const boost::system::error_code&) { tick(); });
  }

  void analyse(std::vector<ClosedBin> bins) {
    for (ClosedBin& closed : bins) {
      const std::size_t bytes = bytes_of(closed);
      const auto task = [this, bin = std::make_shared<ClosedBin>(std::move(closed))] {
        const auto began = Worker::Clock::now();
        auto report = std::make_shared<const pipeline::BinReport>(analyser_.add(*bin));
        board_.post(std::move(report), std::chrono::duration<double>(Worker::Clock::now() - began).count());
      };
      if (!worker_.offer(task, bytes)) ++bins_dropped_;
    }
  }

  Response upload(std::string_view body) {
    if (worker_.load().bytes > upload_limit_bytes) {
      throw HttpError(Status::unavailable, "earlier measurements are still being analysed; send these again");
    }
    const ingest::Receipt receipt = intake_.post(body, wall_clock());
    pipeline::JsonWriter json;
    json.begin_object()
        .member("accepted", receipt.accepted)
        .member("late", receipt.late)
        .member("stray", receipt.stray);
    return {.body = json.end_object().take() + '\n'};
  }

  Response scrape() const {
    Exposition metrics;
    expose_analysis(metrics, board_.standing(), analysis_options_.grid, analysis_options_.model.backend,
                    options_.metrics);
    intake_.expose(metrics);
    metrics.gauge("bins_queued", "Closed bins that wait for analysis.").add(worker_.load().tasks);
    metrics.counter("bins_dropped_total", "Closed bins lost because analysis fell too far behind.")
        .add(bins_dropped_);
    return {.content_type = std::string(Exposition::content_type), .body = std::move(metrics).text()};
  }

  Options options_;
  pipeline::AnalyserOptions analysis_options_;
  Intake intake_;
  pipeline::Analyser analyser_;
  pipeline::Board board_;
  std::atomic<std::uint64_t> bins_dropped_ = 0;
  Worker worker_{queue_limit_bytes};
  asio::io_context context_{1};
  asio::steady_timer timer_{context_};
  Router router_;
  HttpServer http_;  // last, so that it stops before what its handlers use
};

}  // namespace

void serve(const Options& options) {
  Service(options).run();
}

}  // namespace lacuna::daemon
