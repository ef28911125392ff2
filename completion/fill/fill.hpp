// Fills the gaps of a whole recording, looking both ways in time.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "completion/levels/mesh_estimator.hpp"
#include "completion/options.hpp"
#include "core/bin.hpp"
#include "core/time.hpp"

namespace lacuna::completion {

struct FilledCell {
  Pair pair;
  double value = 0;  // a measured value is unchanged
  double low = 0;    // the 90% interval; both equal a measured value
  double high = 0;
  bool estimated = false;
};

struct FilledMatrix {
  BinIndex bin{};
  Measure measure = Measure::value;
  NodeNames nodes;
  std::span<const FilledCell>
      cells;  // every pair that the recording ever measures, or of a mesh; then measured totals
};

struct FillOutputs {
  // Called for each bin from the first to the last, in order, and within it for each measure.
  std::function<void(const FilledMatrix&)> emit;
  // If set, these are told how much is done, from 0 to 1, and given each mesh's estimator.
  std::function<void(double)> on_progress;
  std::function<void(Measure, const NodeNames&, const MeshEstimator&)> on_mesh;
};

void fill(std::vector<ClosedBin> bins, BinGrid grid, const Options& options, const FillOutputs& outputs);

}  // namespace lacuna::completion
