// Times the whole step on generated traffic: from a closed bin to its report, and then the refit that the bin
// began. The daemon overlaps that refit with the wait for the next bin; here it is waited for and counted.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <stdexcept>
#include <vector>

#include "bench/program.hpp"
#include "core/time_scales.hpp"
#include "ingest/generator/generator.hpp"
#include "pipeline/engine/engine.hpp"

namespace {

using namespace lacuna;
using Clock = std::chrono::steady_clock;

struct Settings {
  std::size_t nodes = 1024;
  std::size_t rank = 32;
  std::size_t steps = 21;
  std::string backend = "cuda";
};

double milliseconds(Clock::duration duration) {
  return std::chrono::duration<double, std::milli>(duration).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// Fills the window as late data would, which is far quicker than scoring a week of bins.
void fill_window(pipeline::Engine& engine, ingest::Generator& generator, std::int64_t bins) {
  const ClosedBin first = generator.next().value_or(ClosedBin{});
  engine.add(first);
  engine.add({.index = first.index + (bins - 1), .nodes = first.nodes});
  for (std::int64_t bin = 1; bin < bins; ++bin) engine.revise(generator.next().value_or(ClosedBin{}));
}

void run(const Settings& settings) {
  ingest::Generator generator({.nodes = settings.nodes, .incidents_per_day = 0});
  const completion::Options model{
      .backend = settings.backend == "cuda" ? kernels::Backend::cuda : kernels::Backend::cpu,
      .rank = settings.rank,
      .refit_interval = generator.grid().width};
  const TimeScales scales(generator.grid(), model.window);
  pipeline::Engine engine({.grid = generator.grid(), .model = model});
  fill_window(engine, generator, scales.window);

  std::vector<double> scoring;
  std::vector<double> whole;
  completion::Status status;
  const auto warm_up = static_cast<std::size_t>(scales.warm_up());
  for (std::size_t step = 0; step < warm_up + settings.steps; ++step) {
    const ClosedBin bin = generator.next().value_or(ClosedBin{});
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
             R"("slowest_step_ms":{:.1f},"report_ms":{:.1f},"fresh_fit_ms":{:.0f}}})"
             "\n",
             settings.backend, settings.nodes, status.pairs, status.window_entries, status.rank,
             median(whole), std::ranges::max(whole), median(scoring), fresh_fit);
}

void define(CLI::App& program) {
  const auto settings = std::make_shared<Settings>();
  program.description("Times Lacuna's whole step on a week of 5-minute bins.");
  program.option_defaults()->always_capture_default();
  program.add_option("--nodes", settings->nodes, "About 50 pairs each")->check(CLI::Range(2, 8192));
  program.add_option("--rank", settings->rank)->check(CLI::Range(std::size_t{1}, kernels::max_rank));
  program.add_option("--steps", settings->steps, "How many to time")->check(CLI::Range(1, 200));
  program.add_option("--backend", settings->backend)->check(CLI::IsMember({"cpu", "cuda"}));
  program.callback([settings] { run(*settings); });
}

}  // namespace

int main(int argc, char** argv) {
  return bench::run_program("lacuna-bench-step", define, argc, argv);
}
