// Learns a pair's slopes on its covariates, and the sizes of what they leave, as its values come. The
// regression is on innovations, which makes it generalised least squares: what the covariates leave is
// persistent, and would otherwise count many times over.
#pragma once

#include <array>
#include <cstddef>

#include "completion/gaps/side.hpp"

namespace lacuna::completion {

class Regression {
 public:
  // `keep` is the share of the past that a measured bin leaves.
  void learn(Lanes value, Lanes seen, const Covariates& covariates, const Innovations& innovations,
             float keep);

  Lanes spread() const { return spread_.mean; }

  // Until a pair has a few values, its noise leans on `first_noise`.
  Traits traits(const Dynamics& dynamics, float first_noise) const;

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(gram_, moments_, slopes_, noise_, spread_, core_);
  }

 private:
  std::array<Lanes, covariate_count*(covariate_count + 1) / 2> gram_{};  // its lower triangle, by rows
  Covariates moments_{};
  Covariates slopes_{};
  Average noise_;
  Average spread_;
  Average core_;
};

}  // namespace lacuna::completion
