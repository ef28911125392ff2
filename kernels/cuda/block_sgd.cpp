// SGD on the GPU: its memory, and the order of its kernels.
#include <algorithm>
#include <random>

#include "kernels/cuda/sgd_kernels.hpp"
#include "kernels/descent/engines.hpp"

namespace lacuna::kernels::cuda {
namespace {

constexpr std::size_t least_width = 16;

// All but the order of the updates.
class Sgd : public descent::SgdEngine {
 public:
  explicit Sgd(std::size_t rank)
      : SgdEngine(rank, descent::width_for(rank, least_width)), powers_(device_, 2 * width()) {}

  void run_epoch(const SweepOptions& options) final {
    const auto side = [](const Buffer<float>& rows, const Buffer<float>& masses, float* powers) {
      return sgd::Side{rows.data(), masses.data(), powers, static_cast<std::uint32_t>(masses.size())};
    };
    const sgd::Matrix matrix{static_cast<std::uint32_t>(width()), side(pairs_, pair_masses_, powers_.data()),
                             side(bins_, bin_masses_, powers_.data() + width())};
    sgd::find_powers(device_, matrix);
    update(matrix, options.huber);
    sgd::penalise(device_, matrix, options, anchors_.data());
    device_.wait();
  }

  std::size_t peak_bytes() const final { return device_.peak_bytes(); }

 protected:
  const Device& device() const { return device_; }

 private:
  virtual void set_entries(const descent::BlockGrid& grid) = 0;
  virtual void update(const sgd::Matrix& matrix, float huber) = 0;

  void set_grid(descent::BlockGrid grid) final {
    pair_masses_ = Buffer<float>(device_, grid.pair_masses);
    bin_masses_ = Buffer<float>(device_, grid.bin_masses);
    anchors_ = Buffer<float>(device_, grid.bin_masses.size() * width());
    set_entries(grid);
  }

  void set_model(descent::MatrixModel model) final {
    pairs_ = Buffer<float>(device_, model.pairs);
    bins_ = Buffer<float>(device_, model.bins);
    device_.wait();
  }

  descent::MatrixModel model() const final { return {pairs_.download(), bins_.download()}; }

  Device device_;
  Buffer<float> powers_;
  Buffer<float> pairs_;
  Buffer<float> bins_;
  Buffer<float> pair_masses_;
  Buffer<float> bin_masses_;
  Buffer<float> anchors_;
};

class BlockSgd final : public Sgd {
 public:
  using Sgd::Sgd;

 private:
  void set_entries(const descent::BlockGrid& grid) override {
    shape_ = grid.shape;
    slots_ = {};  // before the next ones take their memory
    slots_ = Buffer<descent::Slot>(device(), grid.slots);
    starts_ = Buffer<std::size_t>(device(), grid.starts);
  }

  void update(const sgd::Matrix& matrix, float huber) override {
    sgd::run_stages(device(), matrix, shape_, slots_.data(), starts_.data(), huber);
  }

  descent::GridShape shape_;
  Buffer<descent::Slot> slots_;
  Buffer<std::size_t> starts_;
};

class LockFreeSgd final : public Sgd {
 public:
  LockFreeSgd(std::size_t rank, std::size_t concurrent_updates)
      : Sgd(rank), concurrent_updates_(concurrent_updates) {}

 private:
  void set_entries(const descent::BlockGrid& grid) override {
    std::vector<sgd::Cell> cells;
    grid.for_each_entry([&](std::uint32_t pair, std::uint32_t bin, const descent::Slot& slot) {
      cells.push_back({pair, bin, slot.value, slot.weight});
    });
    // NOLINTNEXTLINE(bugprone-random-generator-seed): runs must be comparable
    std::ranges::shuffle(cells, std::mt19937_64());
    cells_ = Buffer<sgd::Cell>(device(), cells);
  }

  void update(const sgd::Matrix& matrix, float huber) override {
    sgd::run_lock_free(device(), matrix, {cells_.data(), cells_.size()}, concurrent_updates_, huber);
  }

  std::size_t concurrent_updates_;
  Buffer<sgd::Cell> cells_;
};

}  // namespace

std::unique_ptr<descent::SgdEngine> make_block_sgd(std::size_t rank) {
  return std::make_unique<BlockSgd>(rank);
}

std::unique_ptr<descent::SgdEngine> make_lock_free_sgd(std::size_t rank, std::size_t concurrent_updates) {
  return std::make_unique<LockFreeSgd>(rank, concurrent_updates);
}

}  // namespace lacuna::kernels::cuda
