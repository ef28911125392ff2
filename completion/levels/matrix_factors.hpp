// A low-rank model of one value for each pair of a mesh, fitted by the kernels as a tensor of one bin.
#pragma once

#include <cstddef>
#include <cstdint>

#include "completion/levels/pair_level.hpp"
#include "completion/options.hpp"
#include "kernels/solver.hpp"

namespace lacuna::completion {

// The last three are on the scale of the values.
struct MatrixSettings {
  std::size_t rank = 0;  // 0 leaves every value zero
  float unit = 1;        // the size of a typical value, since the kernels want values of about 1
  float ridge = 0;
  float huber = 0;  // larger errors count by their size, and not by their square
};

class MatrixFactors {
 public:
  MatrixFactors() = default;
  MatrixFactors(const MeshLevels& mesh, MatrixSettings settings, const Options& options);

  // The mean over both directions, which see much the same routes.
  float value(Pair pair) const;

 private:
  kernels::Factors factors_;
  float unit_ = 1;
};

// For holding pairs back: a number below `folds` that looks random, and that a pair shares with its reverse.
std::size_t fold_of(Pair pair, std::size_t folds);

}  // namespace lacuna::completion
