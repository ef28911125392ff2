#pragma once

#include <memory>

#include "kernels/correlation.hpp"

namespace lacuna::kernels::cpu {

std::unique_ptr<Correlator> make_correlator();

}  // namespace lacuna::kernels::cpu
