#pragma once

#include <span>

#include "kernels/correlation.hpp"

namespace lacuna::kernels::reference {

// Pearson's coefficient in float64.
double correlation(std::span<const float> one, std::span<const float> other);

// What a Correlator must give, by plain loops over every pair and every triplet.
Links correlate(std::span<const Profile> profiles, float least_correlation);
Links confirm(const Links& links);

}  // namespace lacuna::kernels::reference
