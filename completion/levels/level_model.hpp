// The levels of all pairs of a mesh, from those of the pairs that were measured:
//
//     level(i, j) = centre + coordinates(i, j) + out(i) + in(j) + Σᵣ A(i, r) · B(j, r) · C(r).
//
// Each term is fitted to what the ones before it leave. The last is a CP model, fitted by the kernels; it
// learns what distances cannot express, such as two providers that meet only far away.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "completion/levels/coordinates.hpp"
#include "completion/levels/matrix_factors.hpp"
#include "completion/levels/node_terms.hpp"

namespace lacuna::completion {

struct LevelSettings {
  std::size_t dimensions = 0;  // of the coordinates; 0 leaves them out
  std::size_t rank = 0;        // 0 leaves out the CP term
  float ridge = 0;             // on its factors, in the logarithm
};

class LevelModel {
 public:
  LevelModel() = default;  // of no nodes

  // Fits all but the CP term. The coordinates are the mean of this many fits from different starts.
  LevelModel(const MeshLevels& mesh, std::size_t dimensions, std::size_t starts);

  // Fits the CP term to the same mesh, in place of any earlier one.
  void fit_factors(const MeshLevels& mesh, std::size_t rank, float ridge, const Options& options);

  float level(Pair pair) const { return base(pair) + factors_.value(pair); }

  // How far the fits from different starts are apart on a pair's level: their standard deviation.
  float disagreement(Pair pair) const;

 private:
  float base(Pair pair) const;
  MeshLevels errors_of_base(MeshLevels mesh) const;

  float centre_ = 0;
  std::vector<Coordinates> coordinates_;
  NodeTerms node_terms_;
  MatrixFactors factors_;
};

// The settings under which pairs that are held back are predicted best, and those predictions.
struct LevelChoice {
  LevelSettings settings;
  std::vector<PairLevel> held_back;  // ascending; empty if the mesh is too small to spare any
};

// A pair is held back together with its reverse. Leaving a term out is always among the candidates, so no
// term is used unless it helps; but a rank that the options name is kept.
LevelChoice choose_level_settings(const MeshLevels& mesh, const Options& options);

}  // namespace lacuna::completion
