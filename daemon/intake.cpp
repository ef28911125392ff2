#include "daemon/intake.hpp"

namespace lacuna::daemon {

ingest::Receipt Intake::post(std::string_view body, Timestamp now) {
  const std::scoped_lock lock(measurements_mutex_);
  const ingest::Receipt receipt = measurements_.add(body, now);
  const std::scoped_lock totals_lock(totals_mutex_);
  totals_.accepted += receipt.accepted;
  totals_.late += receipt.late;
  totals_.stray += receipt.stray;
  return receipt;
}

std::vector<ClosedBin> Intake::advance(Timestamp now) {
  const std::scoped_lock lock(measurements_mutex_);
  return measurements_.advance(now);
}

std::vector<ClosedBin> Intake::finish() {
  const std::scoped_lock lock(measurements_mutex_);
  return measurements_.flush();
}

void Intake::expose(Exposition& metrics) const {
  const std::scoped_lock lock(totals_mutex_);
  const auto measurements =
      metrics.counter("measurements_total", "Measurements posted, by what became of them.");
  measurements.add(totals_.accepted, {{"outcome", "accepted"}});
  measurements.add(totals_.late, {{"outcome", "late"}});
  measurements.add(totals_.stray, {{"outcome", "stray"}});
}

}  // namespace lacuna::daemon
