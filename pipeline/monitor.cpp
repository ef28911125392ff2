#include "pipeline/monitor.hpp"

#include <utility>

namespace lacuna::pipeline {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t most_unsaved_readings = 100'000;

}  // namespace

Monitor::Monitor(const AnalyserOptions& options, Store* store) : store_(store), analyser_(options) {}

std::shared_ptr<const BinReport> Monitor::add(const ClosedBin& bin) {
  const auto began = Clock::now();
  auto report = std::make_shared<const BinReport>(analyser_.add(bin));
  board_.post(report, std::chrono::duration<double>(Clock::now() - began).count());
  if (store_ == nullptr) return report;
  unsaved_.reports.push_back(report);
  unsaved_.incidents.insert(unsaved_.incidents.end(), report->incidents.begin(), report->incidents.end());
  for (const MeasureReport& measure : report->measures) unsaved_readings_ += measure.readings.size();
  if (unsaved_readings_ > most_unsaved_readings) flush();
  return report;
}

void Monitor::flush() {
  if (store_ != nullptr) store_->commit(std::exchange(unsaved_, {}));
  unsaved_readings_ = 0;
}

}  // namespace lacuna::pipeline
