#pragma once

#include <prometheus/metric_family.h>

#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace lacuna::daemon {

// One scrape's worth of metrics. They are read off the daemon's state at each scrape, so that series come and
// go with the things that they describe.
class Exposition {
 public:
  using Labels = std::vector<prometheus::ClientMetric::Label>;

  static constexpr std::string_view content_type = "text/plain; version=0.0.4; charset=utf-8";

  class Family {
   public:
    explicit Family(prometheus::MetricFamily& family) : family_(&family) {}
    void add(double value, Labels labels = {}) const;

   private:
    prometheus::MetricFamily* family_;
  };

  // Names get the prefix lacuna_.
  Family gauge(std::string_view name, std::string_view help);
  Family counter(std::string_view name, std::string_view help);

  std::string text() &&;

 private:
  Family family(std::string_view name, std::string_view help, prometheus::MetricType type);

  std::deque<prometheus::MetricFamily> families_;
};

}  // namespace lacuna::daemon
