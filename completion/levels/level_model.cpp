#include "completion/levels/level_model.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace lacuna::completion {

namespace {

// Errors and penalties are in the logarithm.
constexpr struct LevelTuning {
  // Of the node terms.
  float node_huber = 0.2F;
  float node_prior_pairs = 4.F;

  // Of the CP term.
  float unit = 0.2F;
  float huber = 0.05F;

  // The candidates.
  std::array<std::size_t, 3> dimensions{0, 4, 8};
  std::array<std::size_t, 3> ranks{4, 16, 32};
  std::array<float, 3> ridges{0.1F, 0.3F, 1.F};
  // Pairs are held back one fold at a time, until this many have been. A mesh needs a few for each fold.
  std::size_t folds = 10;
  std::size_t enough_held_back = 2000;
  std::size_t least_pairs = 30;
} level_tuning;

// The mesh without some of its pairs, and a model of the rest.
struct Fold {
  MeshLevels kept;
  std::vector<PairLevel> held_back;
  LevelModel model;
};

std::vector<Fold> folds_of(const MeshLevels& mesh) {
  std::vector<Fold> folds;
  for (std::size_t held = 0; held < level_tuning.enough_held_back && folds.size() < level_tuning.folds;) {
    Fold fold{.kept = {.nodes = mesh.nodes}};
    for (const PairLevel& known : mesh.pairs)
      (fold_of(known.pair, level_tuning.folds) == folds.size() ? fold.held_back : fold.kept.pairs)
          .push_back(known);
    held += fold.held_back.size();
    folds.push_back(std::move(fold));
  }
  return folds;
}

}  // namespace

LevelModel::LevelModel(const MeshLevels& mesh, std::size_t dimensions, std::size_t starts) {
  for (const PairLevel& known : mesh.pairs) centre_ += known.level / static_cast<float>(mesh.pairs.size());
  MeshLevels centred = mesh;
  for (PairLevel& known : centred.pairs) known.level -= centre_;
  for (std::uint32_t start = 0; dimensions > 0 && start < starts; ++start)
    coordinates_.emplace_back(centred, dimensions, start);
  node_terms_ = NodeTerms(errors_of_base(mesh), level_tuning.node_huber, level_tuning.node_prior_pairs);
}

MeshLevels LevelModel::errors_of_base(MeshLevels mesh) const {
  for (auto& [pair, level] : mesh.pairs) level -= base(pair);
  return mesh;
}

void LevelModel::fit_factors(const MeshLevels& mesh, std::size_t rank, float ridge, const Options& options) {
  factors_ =
      MatrixFactors(errors_of_base(mesh), {rank, level_tuning.unit, ridge, level_tuning.huber}, options);
}

float LevelModel::base(Pair pair) const {
  float level = centre_ + node_terms_.of(pair);
  for (const Coordinates& coordinates : coordinates_)
    level += coordinates.level(pair) / static_cast<float>(coordinates_.size());
  return level;
}

float LevelModel::disagreement(Pair pair) const {
  float mean = 0;
  float mean_square = 0;
  for (const Coordinates& coordinates : coordinates_) {
    const float level = coordinates.level(pair);
    mean += level / static_cast<float>(coordinates_.size());
    mean_square += level * level / static_cast<float>(coordinates_.size());
  }
  return std::sqrt(std::max(mean_square - mean * mean, 0.F));
}

LevelChoice choose_level_settings(const MeshLevels& mesh, const Options& options) {
  if (mesh.pairs.size() < level_tuning.least_pairs) return {};
  const std::vector<Fold> unfitted = folds_of(mesh);
  LevelChoice best;
  std::vector<Fold> best_folds;
  double least_error = std::numeric_limits<double>::infinity();
  const auto judge = [&](const std::vector<Fold>& folds, LevelSettings settings) {
    LevelChoice choice{settings};
    double error = 0;
    for (const Fold& fold : folds) {
      for (const auto [pair, level] : fold.held_back) {
        choice.held_back.push_back({pair, fold.model.level(pair)});
        error += std::abs(choice.held_back.back().level - level);
      }
    }
    if (!(error < least_error)) return false;
    least_error = error;
    best = std::move(choice);
    return true;
  };
  for (const std::size_t dimensions : level_tuning.dimensions) {
    std::vector<Fold> folds = unfitted;
    for (Fold& fold : folds) fold.model = LevelModel(fold.kept, dimensions, 1);
    if (judge(folds, {dimensions})) best_folds = std::move(folds);
  }
  std::vector<std::size_t> ranks(level_tuning.ranks.begin(), level_tuning.ranks.end());
  if (options.rank) {
    ranks = {*options.rank};
    least_error = std::numeric_limits<double>::infinity();
  }
  for (const std::size_t rank : ranks) {
    for (const float ridge : level_tuning.ridges) {
      for (Fold& fold : best_folds) fold.model.fit_factors(fold.kept, rank, ridge, options);
      judge(best_folds, {best.settings.dimensions, rank, ridge});
    }
  }
  std::ranges::sort(best.held_back, {}, &PairLevel::pair);
  return best;
}

}  // namespace lacuna::completion
