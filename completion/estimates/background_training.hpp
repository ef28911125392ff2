// Trains the blending network on another thread, on the examples of a few bins at a time. What one such round
// teaches takes effect at the end of the next, so that no result depends on how fast that thread is.
#pragma once

#include <cstdint>
#include <future>
#include <optional>
#include <vector>

#include "completion/gaps/blending_network.hpp"
#include "core/background_thread.hpp"

namespace lacuna::completion {

class BackgroundTraining {
 public:
  static constexpr std::uint32_t round_bins = 8;

  explicit BackgroundTraining(MeasureKind kind);

  const BlendingNetwork& network() const { return in_effect_; }

  // Takes one bin's examples. It may change network().
  void add(std::vector<Example> examples);

  // Examples are large, so what they teach is saved in their place.
  template <typename Archive>
  void serialize(Archive& archive) {
    BlendingNetwork last = last_round_.get();
    begun_ = trained(begun_.value_or(last), std::move(waiting_));
    waiting_.clear();
    archive(in_effect_, last, *begun_, bins_);
    last_round_ = finished(last);
  }

 private:
  using Examples = std::vector<std::vector<Example>>;  // by bin

  static BlendingNetwork trained(BlendingNetwork network, Examples examples);
  static std::shared_future<BlendingNetwork> finished(const BlendingNetwork& network);

  BlendingNetwork in_effect_;
  std::shared_future<BlendingNetwork> last_round_;
  // Of this round: its bins so far, the network after those that were saved, and the others' examples.
  std::uint32_t bins_ = 0;
  std::optional<BlendingNetwork> begun_;
  Examples waiting_;
  BackgroundThread thread_;
};

}  // namespace lacuna::completion
