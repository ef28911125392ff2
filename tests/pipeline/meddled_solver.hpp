// Solvers that fail, stall or round differently.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "pipeline/engine/engine.hpp"

namespace lacuna::test {

using AfterSweep = std::function<void(kernels::Solver&, kernels::Backend)>;

// The CPU's solver, whichever back end is asked for, with something done after each sweep.
class MeddledSolver final : public kernels::Solver {
 public:
  MeddledSolver(const kernels::SolverOptions& options, AfterSweep after)
      : inner_(kernels::make_solver({.rank = options.rank, .threads = 1})),
        backend_(options.backend),
        after_(std::move(after)) {}

  void load(kernels::Shape shape, std::span<const kernels::Entry> entries,
            std::span<const float> weights) override {
    inner_->load(shape, entries, weights);
  }
  void append(std::span<const kernels::SlabEntry> slab) override { inner_->append(slab); }
  void replace(std::uint32_t bin, std::span<const kernels::SlabEntry> slab) override {
    inner_->replace(bin, slab);
  }
  void evict(std::uint32_t oldest_bins) override { inner_->evict(oldest_bins); }
  void grow(std::uint32_t origins, std::uint32_t destinations) override {
    inner_->grow(origins, destinations);
  }
  void set_factors(const kernels::Factors& factors) override { inner_->set_factors(factors); }
  kernels::Factors factors() const override { return inner_->factors(); }
  kernels::Shape shape() const override { return inner_->shape(); }
  std::size_t entry_count() const override { return inner_->entry_count(); }
  std::size_t peak_bytes() const override { return inner_->peak_bytes(); }
  kernels::SweepReport sweep(const kernels::SweepOptions& options) override {
    const kernels::SweepReport report = inner_->sweep(options);
    after_(*inner_, backend_);
    return report;
  }

 private:
  std::unique_ptr<kernels::Solver> inner_;
  kernels::Backend backend_;
  AfterSweep after_;
};

inline pipeline::EngineOptions meddled(AfterSweep after, completion::Options model = {}) {
  model.make_solver = [after = std::move(after)](const kernels::SolverOptions& options) {
    return std::make_unique<MeddledSolver>(options, after);
  };
  return {.grid = {std::chrono::minutes(5)}, .model = std::move(model)};
}

inline void change_factors(kernels::Solver& solver, const std::function<float(float)>& change) {
  kernels::Factors factors = solver.factors();
  for (std::vector<float>* factor : {&factors.origin, &factors.destination, &factors.time}) {
    for (float& value : *factor) value = change(value);
  }
  solver.set_factors(factors);
}

}  // namespace lacuna::test
