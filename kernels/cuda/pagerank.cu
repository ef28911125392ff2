// Walks that draw from the low-discrepancy sequence.
#include "kernels/cuda/pagerank.cuh"
#include "kernels/cuda/pagerank.hpp"

namespace lacuna::kernels::cuda {
namespace {

__global__ void __launch_bounds__(block_threads, blocks_per_multiprocessor)
    walk_by_sequence(Paths paths, const Sequence* given, std::uint32_t walks, std::uint32_t* counts) {
  __shared__ Sequence sequence;
  for (unsigned term = threadIdx.x; term < sequence.terms.size(); term += block_threads) {
    sequence.terms[term] = given->terms[term];
  }
  if (threadIdx.x < max_walk_steps) sequence.walks[threadIdx.x] = given->walks[threadIdx.x];
  take_walks(paths, LowDiscrepancyDraws{&sequence}, walks, counts);
}

class SequenceWalker final : public CudaWalker {
 public:
  Visits walk(const WalkTable& table, std::span<const Choice> seeds, const WalkOptions& options) override {
    const Sequence host_sequence = make_sequence(options);
    const Buffer<Sequence> sequence(device(), std::span(&host_sequence, 1));
    return run<const Sequence*>(walk_by_sequence, sequence.data(), table, seeds, options.walks);
  }
};

}  // namespace

std::unique_ptr<Walker> make_walker() {
  return std::make_unique<SequenceWalker>();
}

}  // namespace lacuna::kernels::cuda
