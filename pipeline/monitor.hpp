// The analyser with what surrounds it: the board that others read, and the store that outlives the process.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <span>

#include "pipeline/analyser.hpp"
#include "pipeline/board.hpp"
#include "pipeline/state/store.hpp"

namespace lacuna::pipeline {

// For one thread at a time; the board is for any.
class Monitor {
 public:
  // With no store, nothing is kept.
  Monitor(const AnalyserOptions& options, Store* store);

  std::shared_ptr<const BinReport> add(const ClosedBin& bin);

  // Saves what has been gathering. Bins are cheaper to save many at a time.
  void flush();

  const Board& board() const { return board_; }

 private:
  Store* store_;
  Analyser analyser_;
  Board board_;
  Changes unsaved_;
  std::size_t unsaved_readings_ = 0;
};

}  // namespace lacuna::pipeline
