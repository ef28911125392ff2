#include "completion/levels/coordinates.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

namespace lacuna::completion {

namespace {

// Lengths are in typical latencies.
constexpr struct CoordinateTuning {
  float first_spread = 0.17F;  // nodes begin within this of the centre in each dimension
  float first_height = 0.1F;
  float least_latency = 1e-3F;
  // The step shrinks evenly from the first length to the last.
  int steps = 300;
  float first_step = 0.25F;
  float last_step = 0.0025F;
  float momentum = 0.8F;
  // A pair pulls no harder once it is off by this share, since routes often take detours.
  float huber = 0.05F;
  // In a large mesh the pairs take turns, so that a step has about this many, and this many for each node.
  std::size_t enough_pairs = 100'000;
  std::size_t enough_node_pairs = 16;
} coordinate_tuning;

}  // namespace

Coordinates::Coordinates(const MeshLevels& mesh, std::size_t dimensions, std::uint32_t seed)
    : dimensions_(dimensions),
      positions_(mesh.nodes * dimensions),
      heights_(mesh.nodes, coordinate_tuning.first_height) {
  std::mt19937 random(seed);
  for (float& position : positions_) {
    position = coordinate_tuning.first_spread *
               (2 * static_cast<float>(random()) / static_cast<float>(std::mt19937::max()) - 1);
  }
  std::vector<float> measured;
  std::vector<float> degrees(mesh.nodes);
  for (const auto [pair, level] : mesh.pairs) {
    measured.push_back(std::exp(level));
    ++degrees[index_of(pair.origin)];
    ++degrees[index_of(pair.destination)];
  }
  std::vector<float> velocities(positions_.size());
  std::vector<float> lifts(mesh.nodes);
  const std::size_t turns =
      std::max<std::size_t>(mesh.pairs.size() / std::max(coordinate_tuning.enough_pairs,
                                                         coordinate_tuning.enough_node_pairs * mesh.nodes),
                            1);
  for (int step = 0; step < coordinate_tuning.steps; ++step) {
    for (std::size_t index = step % turns; index < mesh.pairs.size(); index += turns) {
      const Pair pair = mesh.pairs[index].pair;
      const float apart = distance(pair);
      const float push =
          std::clamp((measured[index] / latency(pair, apart) - 1) / coordinate_tuning.huber, -1.F, 1.F);
      const std::size_t from = index_of(pair.origin);
      const std::size_t to = index_of(pair.destination);
      lifts[from] += push;
      lifts[to] += push;
      const float per_length = push / (apart + coordinate_tuning.least_latency);
      for (std::size_t axis = 0; axis < dimensions; ++axis) {
        const float force =
            per_length * (positions_[from * dimensions + axis] - positions_[to * dimensions + axis]);
        velocities[from * dimensions + axis] += force;
        velocities[to * dimensions + axis] -= force;
      }
    }
    const float length =
        coordinate_tuning.first_step * std::pow(coordinate_tuning.last_step / coordinate_tuning.first_step,
                                                static_cast<float>(step) / coordinate_tuning.steps);
    for (std::size_t node = 0; node < mesh.nodes; ++node) {
      const float rate = length / std::max(degrees[node] / static_cast<float>(turns), 1.F);
      heights_[node] = std::max(heights_[node] + rate * std::exchange(lifts[node], 0), 0.F);
      for (std::size_t at = node * dimensions; at < (node + 1) * dimensions; ++at) {
        positions_[at] += rate * velocities[at];
        velocities[at] *= coordinate_tuning.momentum;
      }
    }
  }
}

float Coordinates::level(Pair pair) const {
  return std::log(latency(pair, distance(pair)));
}

float Coordinates::distance(Pair pair) const {
  float squares = 0;
  for (std::size_t axis = 0; axis < dimensions_; ++axis) {
    const float apart = positions_[index_of(pair.origin) * dimensions_ + axis] -
                        positions_[index_of(pair.destination) * dimensions_ + axis];
    squares += apart * apart;
  }
  return std::sqrt(squares);
}

float Coordinates::latency(Pair pair, float distance) const {
  return distance + heights_[index_of(pair.origin)] + heights_[index_of(pair.destination)] +
         coordinate_tuning.least_latency;
}

}  // namespace lacuna::completion
