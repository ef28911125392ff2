// What one bin's probes say of the pairs that were not probed in it:
//
//     change(i, j) = shift(i) + shift(j) + Σᵣ A(i, r) · B(j, r).
//
// The shifts are faults at a host, and the low-rank term those between groups of hosts. Both are in the
// measure's unit, since a slow link adds the same to every path that crosses it.
#pragma once

#include <vector>

#include "completion/levels/matrix_factors.hpp"

namespace lacuna::completion {

class BinChanges {
 public:
  // `changes` holds how far each probed pair is above its usual value.
  BinChanges(MeshLevels changes, const Options& options);

  float of(Pair pair) const { return shift_of(pair) + between_groups_.value(pair); }

 private:
  float shift_of(Pair pair) const {
    return shifts_[index_of(pair.origin)] + shifts_[index_of(pair.destination)];
  }

  std::vector<float> shifts_;
  MatrixFactors between_groups_;
};

}  // namespace lacuna::completion
