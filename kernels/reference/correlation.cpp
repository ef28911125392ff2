#include "kernels/reference/correlation.hpp"

#include <cmath>
#include <numeric>

namespace lacuna::kernels::reference {
namespace {

double covariance(std::span<const float> one, std::span<const float> other) {
  const auto size = static_cast<double>(one.size());
  const double one_mean = std::accumulate(one.begin(), one.end(), 0.0) / size;
  const double other_mean = std::accumulate(other.begin(), other.end(), 0.0) / size;
  double sum = 0;
  for (std::size_t time = 0; time < one.size(); ++time)
    sum += (one[time] - one_mean) * (other[time] - other_mean);
  return sum / size;
}

}  // namespace

double correlation(std::span<const float> one, std::span<const float> other) {
  return covariance(one, other) / std::sqrt(covariance(one, one) * covariance(other, other));
}

Links correlate(std::span<const Profile> profiles, float least_correlation) {
  const int least = least_product(least_correlation);
  Links links(profiles.size());
  for (std::size_t row = 0; row < profiles.size(); ++row) {
    const auto& own = profiles[row].values;
    for (std::size_t column = 0; column < row; ++column) {
      if (std::inner_product(own.begin(), own.end(), profiles[column].values.begin(), 0) >= least) {
        links.add(row, column);
      }
    }
  }
  return links;
}

Links confirm(const Links& links) {
  Links kept(links.size());
  for (std::size_t first = 0; first < links.size(); ++first) {
    for (std::size_t second = 0; second < first; ++second) {
      if (!links.has(first, second)) continue;
      for (std::size_t third = 0; third < second; ++third) {
        if (!links.has(first, third) || !links.has(second, third)) continue;
        kept.add(first, second);
        kept.add(first, third);
        kept.add(second, third);
      }
    }
  }
  return kept;
}

}  // namespace lacuna::kernels::reference
