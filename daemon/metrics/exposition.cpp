#include "daemon/metrics/exposition.hpp"

#include <prometheus/text_serializer.h>

#include <iterator>
#include <utility>

namespace lacuna::daemon {

void Exposition::Family::add(double value, Labels labels) const {
  prometheus::ClientMetric& metric = family_->metric.emplace_back();
  metric.label = std::move(labels);
  metric.gauge.value = metric.counter.value = value;  // the family's type decides which is written
}

Exposition::Family Exposition::gauge(std::string_view name, std::string_view help) {
  return family(name, help, prometheus::MetricType::Gauge);
}

Exposition::Family Exposition::counter(std::string_view name, std::string_view help) {
  return family(name, help, prometheus::MetricType::Counter);
}

Exposition::Family Exposition::family(std::string_view name, std::string_view help,
                                      prometheus::MetricType type) {
  families_.push_back({.name = std::string("lacuna_").append(name), .help = std::string(help), .type = type});
  return Family(families_.back());
}

std::string Exposition::text() && {
  std::erase_if(families_, [](const prometheus::MetricFamily& family) { return family.metric.empty(); });
  return prometheus::TextSerializer().Serialize(
      {std::make_move_iterator(families_.begin()), std::make_move_iterator(families_.end())});
}

}  // namespace lacuna::daemon
