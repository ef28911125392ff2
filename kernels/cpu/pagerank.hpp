#pragma once

#include <memory>

#include "kernels/pagerank.hpp"

namespace lacuna::kernels::cpu {

std::unique_ptr<Walker> make_walker();

}  // namespace lacuna::kernels::cpu
