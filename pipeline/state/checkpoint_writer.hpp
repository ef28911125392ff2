// Keeps the model's checkpoint in the store, and writes each new one on a thread of its own.
//
// A checkpoint is written in pieces, so that an incident never waits long for the store. It goes to one of
// two records while the other stays whole, and a third record says which of them counts.
#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <optional>
#include <string>

#include "pipeline/state/store.hpp"

namespace lacuna::pipeline {

// Where the first release kept its checkpoint, with the incidents in it. Any later checkpoint empties it.
inline constexpr const char* first_checkpoint_record = "analyser";

// Throws DamageError.
std::optional<std::string> read_checkpoint(Store& store);

class CheckpointWriter {
 public:
  explicit CheckpointWriter(Store& store) : store_(store) {}

  bool is_busy() const;

  // Whether so long has passed since the last one that another takes only a small share of the time.
  bool is_rested();

  // Waits for the one before. Once this one is saved, the bins before `oldest_needed` are dropped. If the
  // disk refuses it, the one before stays.
  void begin(std::function<std::string()> encode, std::optional<BinIndex> oldest_needed);

  // Throws what writing threw.
  void wait();

 private:
  using Clock = std::chrono::steady_clock;

  Store& store_;
  Clock::time_point rested_;
  std::future<Clock::time_point> writing_;  // gives the next `rested_`
};

}  // namespace lacuna::pipeline
