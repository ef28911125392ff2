// SGD on the GPU: its memory, and the order of its kernels.
#pragma once

#include "kernels/cuda/sgd_kernels.hpp"

namespace lacuna::kernels::cuda {

// All but the order of the updates.
class Sgd : public descent::SgdEngine {
 public:
  static constexpr std::size_t least_width = 16;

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

}  // namespace lacuna::kernels::cuda
