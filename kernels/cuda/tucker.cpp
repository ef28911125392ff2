// FastTuckerPlus on the GPU: its memory, and the order of its kernels.
#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/cuda/tucker_kernels.hpp"
#include "kernels/descent/engines.hpp"

namespace lacuna::kernels::cuda {
namespace {

using descent::batch_count;
using tucker::Run;

constexpr std::size_t least_width = 16;

class Tucker final : public descent::TuckerEngine {
 public:
  explicit Tucker(std::size_t rank) : TuckerEngine(rank, descent::width_for(rank, least_width)) {}

  void load(const descent::Tensor& tensor) override {
    const descent::Batches batches(tensor);
    modes_ = batches.modes;
    samples_ = {};  // before the next ones take their memory
    samples_ = Buffer<descent::Sample>(device_, batches.samples);
    sample_starts_ = Buffer<std::uint32_t>(device_, batches.starts);
    cut_runs(batches.starts);
    const std::size_t elements = modes_.rows * width();
    half_rows_ = Buffer<std::uint16_t>(device_, elements);
    half_cores_ = Buffer<std::uint16_t>(device_, descent::mode_count * width() * width());
    run_slopes_ = Buffer<float>(device_, runs_.size() * 2 * width());
    run_misfits_ = Buffer<float>(device_, runs_.size());
    bin_misfits_ = Buffer<float>(device_, modes_.rows - modes_.first_bin);
    row_slopes_ = Buffer<float>(device_, 2 * elements);
  }

  void set_model(const descent::TuckerModel& model) override {
    rows_ = Buffer<float>(device_, model.rows);
    other_rows_ = Buffer<float>(device_, model.rows);
    cores_ = Buffer<float>(device_, model.cores);
    tucker::round_to_halves(device_, arrays());
    device_.wait();
  }

  descent::TuckerModel model() const override {
    return {width(), modes_, rows_.download(), cores_.download()};
  }

  double misfit() const override {
    tucker::sum_misfits(device_, arrays(), bin_misfits_.data());
    const std::vector<float> misfits = bin_misfits_.download();
    return std::accumulate(misfits.begin(), misfits.end(), 0.0);
  }

  void run_epoch(const SweepOptions& options) override {
    const std::span<const Run> runs(runs_.data(), runs_.size());
    for (std::uint32_t batch = 0; batch < batch_count; ++batch) {
      const std::size_t first = batch_starts_[batch];
      tucker::sum_runs(device_, arrays(), runs.subspan(first, batch_starts_[batch + 1] - first),
                       options.huber);
      tucker::step_rows(device_, arrays(), {batch, batch + 1}, options, descent::momentum(rank()),
                        other_rows_.data());
      std::swap(rows_, other_rows_);
    }
    tucker::sum_runs(device_, arrays(), runs, options.huber);
    tucker::step_cores(device_, arrays(), options, row_slopes_.data());
    device_.wait();
  }

  std::size_t peak_bytes() const override { return device_.peak_bytes(); }

 private:
  // A batch's longest runs go first, so that the short ones fill the end of its launch.
  void cut_runs(std::span<const std::uint32_t> sample_starts) {
    std::vector<std::vector<Run>> by_batch(batch_count);
    std::vector<std::uint32_t> run_starts{0};
    std::uint32_t number = 0;
    for (std::size_t group = 0; group + 1 < sample_starts.size(); ++group) {
      const std::uint32_t end = sample_starts[group + 1];
      for (std::uint32_t first = sample_starts[group]; first < end;) {
        const std::uint32_t count = std::min(end - first, Run::most_samples);
        by_batch[group % batch_count].push_back(
            {static_cast<std::uint32_t>(group / batch_count), first, count, number++});
        first += count;
      }
      run_starts.push_back(number);
    }
    std::vector<Run> runs;
    batch_starts_ = {0};
    for (std::vector<Run>& batch : by_batch) {
      std::ranges::sort(batch, {},
                        [](const Run& run) { return std::pair(Run::most_samples - run.count, run.number); });
      runs.insert(runs.end(), batch.begin(), batch.end());
      batch_starts_.push_back(runs.size());
    }
    runs_ = Buffer<Run>(device_, runs);
    run_starts_ = Buffer<std::uint32_t>(device_, run_starts);
  }

  tucker::Arrays arrays() const {
    return {.modes = modes_,
            .rank = static_cast<std::uint32_t>(rank()),
            .width = static_cast<std::uint32_t>(width()),
            .samples = samples_.data(),
            .sample_starts = sample_starts_.data(),
            .run_starts = run_starts_.data(),
            .rows = rows_.data(),
            .cores = cores_.data(),
            .half_rows = half_rows_.data(),
            .half_cores = half_cores_.data(),
            .run_slopes = run_slopes_.data(),
            .run_misfits = run_misfits_.data()};
  }

  Device device_;
  descent::Modes modes_;
  std::vector<std::size_t> batch_starts_;  // in runs_
  Buffer<descent::Sample> samples_;
  Buffer<std::uint32_t> sample_starts_;
  Buffer<Run> runs_;
  Buffer<std::uint32_t> run_starts_;
  Buffer<float> rows_;
  Buffer<float> other_rows_;
  Buffer<float> cores_;
  Buffer<std::uint16_t> half_rows_;
  Buffer<std::uint16_t> half_cores_;
  Buffer<float> run_slopes_;
  Buffer<float> row_slopes_;
  Buffer<float> run_misfits_;
  Buffer<float> bin_misfits_;
};

}  // namespace

std::unique_ptr<descent::TuckerEngine> make_tucker(std::size_t rank) {
  return std::make_unique<Tucker>(rank);
}

}  // namespace lacuna::kernels::cuda
