// The pipeline after the closed bin: each bin is forecast, scored, and only then learnt.
#pragma once

#include <memory>
#include <vector>

#include "alerts/options.hpp"
#include "completion/options.hpp"
#include "core/bin.hpp"
#include "core/incident.hpp"
#include "pipeline/report.hpp"

namespace lacuna::pipeline {

struct AnalyserOptions {
  BinGrid grid;
  completion::Options model;
  alerts::Options alerts;
};

class Analyser {
 public:
  explicit Analyser(const AnalyserOptions& options);
  ~Analyser();

  // Bins come in ascending order. Any that are skipped were wholly missing, and cost no time or memory
  // beyond the window's length.
  BinReport add(const ClosedBin& bin);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lacuna::pipeline
