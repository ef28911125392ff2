// Learns a pair's dynamics as its values come, by recursive maximum likelihood under Laplace errors. Beside a
// filter with the present dynamics runs one for each parameter, in which that is a little larger. The
// difference in their losses is the gradient, and AdaGrad takes the steps.
#pragma once

#include <array>
#include <cstddef>

#include "completion/gaps/kalman.hpp"

namespace lacuna::completion {

class DynamicsLearner {
 public:
  // `hour` is the number of bins in one, and `keep` the share of the past that a measured bin leaves.
  void learn(Lanes value, Lanes seen, float hour, float keep);

  // Before values that do not follow on from the last ones.
  void restart() { trials_ = {}; }

  Dynamics dynamics(float hour) const { return dynamics_of(parameters(hour)); }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(changes_, squared_gradients_, scale_);
    for (Trial& trial : trials_) archive(trial.explained, trial.states);
  }

 private:
  // The two processes' memories in bins, the slow one's deviation, and the noise's variance.
  static constexpr std::size_t parameter_count = 4;
  using Parameters = std::array<Lanes, parameter_count>;

  struct Trial {
    Explained explained;
    States states;
  };

  Parameters parameters(float hour) const;
  static Dynamics dynamics_of(const Parameters& parameters);

  Parameters changes_{};  // from the first parameters, in the logarithm
  Parameters squared_gradients_{};
  std::array<Trial, parameter_count + 1> trials_;
  Average scale_;  // the mean absolute error of a forecast whose variance is 1
};

}  // namespace lacuna::completion
