// Times the whole step on generated traffic: from a closed bin to its report, and then the refit that the bin
// began. The daemon overlaps that refit with the wait for the next bin; here it is waited for and counted.
#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <stdexcept>
#include <vector>

#include "bench/program.hpp"
#include "core/time_scales.hpp"
#include "ingest/generator/generator.hpp"
#include "pipeline/engine/engine.hpp"
#include "pipeline/engine/memory_budget.hpp"

namespace {

using namespace lacuna;
using Clock = std::chrono::steady_clock;

struct Settings {
  std::size_t nodes = 1024;
  int bin_minutes = 5;
  int days = 7;
  std::size_t rank = 32;
  std::size_t steps = 288;  // a day, so that the slowest has the daily fresh fit
  std::string backend = "cuda";
};

double milliseconds(Clock::duration duration) {
  return std::chrono::duration<double, std::milli>(duration).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// Fills the window as late data would, which is far quicker than scoring a week of bins. The generator's
// first `distinct` bins are repeated to that end.
void fill_window(pipeline::Engine& engine, ingest::Generator& generator, std::int64_t bins,
                 std::int64_t distinct) {
  for (std::int64_t first = 0; first < distinct; ++first) {
    ClosedBin bin = generator.next().value_or(ClosedBin{});
    if (first == 0) {
      engine.add(bin);
      engine.add({.index = bin.index + (bins - 1), .nodes = bin.nodes});
    }
    for (std::int64_t place = first; place < bins; place += distinct, bin.index = bin.index + distinct)
      engine.revise(bin);
  }
}

double peak_gib() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / (1U << 20U);
}

void run(const Settings& settings) {
  pipeline::tune_allocator();
  ingest::Generator generator(
      {.nodes = settings.nodes, .bin = std::chrono::minutes(settings.bin_minutes), .incidents_per_day = 0});
  const completion::Options model{
      .backend = settings.backend == "cuda" ? kernels::Backend::cuda : kernels::Backend::cpu,
      .rank = settings.rank,
      .refit_interval = generator.grid().width};
  const TimeScales scales(generator.grid(), model.window);
  pipeline::Engine engine({.grid = generator.grid(), .model = model});
  const std::int64_t distinct = std::chrono::days(settings.days) / generator.grid().width;
  fill_window(engine, generator, scales.window, distinct);

  std::vector<double> scoring;
  std::vector<double> whole;
  completion::Status status;
  const auto warm_up = static_cast<std::size_t>(scales.warm_up());
  for (std::size_t step = 0; step < warm_up + settings.steps; ++step) {
    ClosedBin bin = generator.next().value_or(ClosedBin{});
    bin.index = bin.index + (scales.window - distinct);
    const Clock::time_point start = Clock::now();
    status = engine.add(bin).measures.at(0).model;
    scoring.push_back(milliseconds(Clock::now() - start));
    engine.wait_for_refit();
    whole.push_back(milliseconds(Clock::now() - start));
  }
  if (status.backend != model.backend) throw std::runtime_error("the GPU could not be used");
  if (status.refits + 1 != whole.size()) throw std::runtime_error("not every step had a refit");
  const double fresh_fit = whole.front();
  for (std::vector<double>* times : {&scoring, &whole})
    times->erase(times->begin(), times->begin() + scales.warm_up());
  fmt::print(R"({{"backend":"{}","nodes":{},"pairs":{},"entries":{},"rank":{},"step_ms":{:.1f},)"
             R"("slowest_step_ms":{:.1f},"report_ms":{:.1f},"fresh_fit_ms":{:.0f},"peak_gib":{:.1f}}})"
             "\n",
             settings.backend, settings.nodes, status.pairs, status.window_entries, status.rank,
             median(whole), std::ranges::max(whole), median(scoring), fresh_fit, peak_gib());
}

void define(CLI::App& program) {
  const auto settings = std::make_shared<Settings>();
  program.description("Times Lacuna's whole step on a week of bins.");
  program.option_defaults()->always_capture_default();
  program.add_option("--nodes", settings->nodes, "About 50 pairs each")->check(CLI::Range(2, 8192));
  program.add_option("--bin", settings->bin_minutes, "In minutes")->check(CLI::IsMember({1, 5}));
  program.add_option("--days", settings->days, "How many of the week's days differ")->check(CLI::Range(1, 7));
  program.add_option("--rank", settings->rank)->check(CLI::Range(std::size_t{1}, kernels::max_rank));
  program.add_option("--steps", settings->steps, "How many to time")->check(CLI::Range(1, 2000));
  program.add_option("--backend", settings->backend)->check(CLI::IsMember({"cpu", "cuda"}));
  program.callback([settings] { run(*settings); });
}

}  // namespace

int main(int argc, char** argv) {
  return bench::run_program("lacuna-bench-step", define, argc, argv);
}
