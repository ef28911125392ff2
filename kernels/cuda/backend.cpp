#include "kernels/cuda/backend.hpp"

#include <chrono>
#include <optional>
#include <string>

#include "kernels/checks.hpp"
#include "kernels/cuda/launch_graph.hpp"
#include "kernels/cuda/layout.hpp"
#include "kernels/cuda/measured_bins.hpp"
#include "kernels/cuda/smoothing.hpp"
#include "kernels/factor_set.hpp"

namespace lacuna::kernels::cuda {
namespace {

void check_node_counts(std::uint32_t origins, std::uint32_t destinations) {
  if (origins <= max_nodes && destinations <= max_nodes) return;
  throw DeviceError("the GPU back end takes at most " + std::to_string(max_nodes) + " nodes");
}

class CudaSolver final : public Solver, public ResidentWindow {
 public:
  explicit CudaSolver(const SolverOptions& options)
      : rank_(options.rank),
        tuning_(options.tuning),
        measured_(device_),
        slabs_(device_),
        factors_{Factor(device_, rank_), Factor(device_, rank_), Factor(device_, rank_)} {
    load({}, {}, {});
  }

  void load(Shape shape, std::span<const Entry> entries, std::span<const float> weights) override {
    check_load(shape, entries, weights);
    load_by(shape, [&] { slabs_.load(shape, entries, weights); });
  }

  std::size_t load_scaled(Shape shape, std::span<const MeasuredBin> bins,
                          std::span<const PairScale> pairs) override {
    check_load_scaled(shape, bins.size(), pairs);
    std::size_t sent = 0;
    load_by(shape, [&] {
      slabs_.clear(shape);
      sent = measured_.scale_into(slabs_, bins, pairs);
    });
    return sent;
  }

  std::vector<Projection> project(const Factors& factors) const override {
    check_node_factors(shape(), rank_, factors);
    return cuda::project(device_, slabs_, factors);
  }

  void append(std::span<const SlabEntry> slab) override {
    check_slab(shape(), slab);
    slabs_.append(slab);
    factors_[time_mode].append_copy_of_last_row();
  }

  void replace(std::uint32_t bin, std::span<const SlabEntry> slab) override {
    check_bin(shape(), bin);
    check_slab(shape(), slab);
    slabs_.replace(bin, slab);
  }

  void evict(std::uint32_t oldest_bins) override {
    check_evict(shape(), oldest_bins);
    slabs_.evict(oldest_bins);
    factors_[time_mode].reshape(oldest_bins, shape().bins);
  }

  void grow(std::uint32_t origins, std::uint32_t destinations) override {
    check_grow(shape(), origins, destinations);
    check_node_counts(origins, destinations);
    slabs_.grow(origins, destinations);
    factors_[origin_mode].reshape(0, origins);
    factors_[destination_mode].reshape(0, destinations);
  }

  void set_factors(const Factors& factors) override {
    check_factors(shape(), rank_, factors);
    assign_all(factors_, factors);
  }

  Factors factors() const override { return all_unpadded(factors_, rank_); }

  SweepReport sweep(const SweepOptions& options) override {
    check_sweep(options);
    const auto start = std::chrono::steady_clock::now();
    update_layout();
    refresh_copies();
    queue_sweep(options);
    device_.wait();
    SweepReport report{.seconds =
                           std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()};
    layout_->describe(report);
    return report;
  }

  Shape shape() const override { return slabs_.shape(); }
  std::size_t entry_count() const override { return slabs_.entry_count(); }
  std::size_t peak_bytes() const override { return device_.peak_bytes(); }

  ResidentWindow* resident_window() override { return this; }

 private:
  template <typename WriteSlabs>
  void load_by(Shape shape, const WriteSlabs& write_slabs) {
    check_node_counts(shape.origins, shape.destinations);
    last_sweep_.reset();
    layout_.reset();
    write_slabs();
    const std::array rows{shape.origins, shape.destinations, shape.bins};
    for (const Mode mode : modes) factors_[mode].reshape(factors_[mode].rows(), rows[mode]);
    update_layout();
    device_.wait();
  }
  void refresh_copies() {
    if (!layout_->reads_copies()) return;
    for (Factor& factor : factors_) factor.refresh_copies();
  }

  // A sweep that repeats the one before it, as in a fresh fit, is launched as a graph. The first has
  // allocated what the layout needs.
  void queue_sweep(const SweepOptions& options) {
    const auto queue = [&] {
      for (const Mode mode : modes) {
        const Solving solving = prepare_solving(device_, factors_, mode, options, solving_scratch_);
        if (!layout_->form_and_solve(mode, options.huber, solving))
          solve(device_, layout_->form(mode, options.huber), solving);
        if (solving.kept != nullptr) smooth(device_, solving, options.smoothing_rounds);
        factors_[mode].mark_changed();
        refresh_copies();
      }
    };
    const std::pair sweep(slabs_.revision(), options);
    if (std::exchange(last_sweep_, sweep) != sweep) {
      graph_.reset();
      queue();
      return;
    }
    (graph_ ? *graph_ : graph_.emplace(device_, queue)).launch();
  }

  // Any choice of dense pairs gives the right sums, so it is made again only when much has changed. Dense
  // cells hold no weights.
  void update_layout() {
    if (!layout_ || slabs_.turnover() - turnover_at_choice_ > entry_count() / 2 ||
        (slabs_.is_weighted() && !dense_.keys.empty())) {
      const Workspace workspace{device_, slabs_, factors_, tuning_};
      DenseChoice dense = choose_dense_pairs(workspace);
      turnover_at_choice_ = slabs_.turnover();
      if (dense != dense_ || !layout_) {
        layout_.reset();
        dense_ = std::move(dense);
        layout_ = dense_.keys.empty() ? make_sparse_layout(workspace) : make_dense_layout(workspace, dense_);
      }
    }
    layout_->update();
  }

  std::size_t rank_;
  Tuning tuning_;
  Device device_;
  MeasuredBins measured_;
  Slabs slabs_;
  FactorSet factors_;
  Buffer<float> solving_scratch_;
  DenseChoice dense_;
  std::unique_ptr<Layout> layout_;
  std::size_t turnover_at_choice_ = 0;
  std::optional<std::pair<std::uint64_t, SweepOptions>> last_sweep_;  // with the slabs' revision
  std::optional<LaunchGraph> graph_;
};

}  // namespace

std::unique_ptr<Solver> make_solver(const SolverOptions& options) {
  return std::make_unique<CudaSolver>(options);
}

}  // namespace lacuna::kernels::cuda
