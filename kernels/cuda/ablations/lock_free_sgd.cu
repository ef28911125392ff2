// SGD with no grid of blocks to keep its updates apart.
#include <algorithm>
#include <random>
#include <vector>

#include "kernels/cuda/ablations/ablations.hpp"
#include "kernels/cuda/sgd.hpp"
#include "kernels/cuda/sgd_step.cuh"

namespace lacuna::kernels::cuda {
namespace sgd {
namespace {

struct alignas(16) Cell {
  std::uint32_t pair = 0;
  std::uint32_t bin = 0;
  float value = 0;
  float weight = 0;
};

// Rows are read past the multiprocessor's own cache, which would not show the others' updates.
template <int Width>
__device__ Part<Width> latest(const float* rows, std::size_t row) {
  using Vector = std::conditional_t<Part<Width>::piece_size == 2, float2, float4>;
  Part<Width> part;
  for (int piece = 0; piece < Part<Width>::size / Part<Width>::piece_size; ++piece) {
    const Vector vector =
        __ldcg(reinterpret_cast<const Vector*>(rows) + Part<Width>::piece_index(row, piece));
    memcpy(&part.pieces[piece], &vector, sizeof vector);
  }
  return part;
}

template <int Width>
__global__ void __launch_bounds__(block_threads)
    lock_free_kernel(Matrix matrix, const Cell* cells, std::size_t count, float huber) {
  const std::size_t teams = std::size_t{gridDim.x} * bins_per_block;
  const std::size_t team = thread_index() / team_lanes;
  const auto cell_of = [&](std::size_t index) { return index < count ? cells[index] : Cell{}; };
  Stepper<Width> stepper(matrix, huber);
  Cell coming = cell_of(team);
  for (std::size_t first = 0; first < count; first += teams) {
    const Cell cell = coming;
    coming = cell_of(first + teams + team);
    Part<Width> p = latest<Width>(matrix.pairs.rows, cell.pair);
    Part<Width> c = latest<Width>(matrix.bins.rows, cell.bin);
    stepper.update(p, c, {0, cell.value, cell.weight, descent::inverse_mass(matrix.pairs.masses[cell.pair])},
                   descent::inverse_mass(matrix.bins.masses[cell.bin]));
    if (cell.weight == 0) continue;
    p.store(matrix.pairs.rows, cell.pair);
    c.store(matrix.bins.rows, cell.bin);
  }
}

class LockFreeSgd final : public Sgd {
 public:
  LockFreeSgd(std::size_t rank, std::size_t concurrent_updates)
      : Sgd(rank), concurrent_updates_(concurrent_updates) {}

 private:
  void set_entries(const descent::BlockGrid& grid) override {
    std::vector<Cell> cells;
    grid.for_each_entry([&](std::uint32_t pair, std::uint32_t bin, const descent::Slot& slot) {
      cells.push_back({pair, bin, slot.value, slot.weight});
    });
    // NOLINTNEXTLINE(bugprone-random-generator-seed): runs must be comparable
    std::shuffle(cells.begin(), cells.end(), std::mt19937_64());
    cells_ = Buffer<Cell>(device(), cells);
  }

  void update(const Matrix& matrix, float huber) override {
    auto* kernel = lock_free_kernel<16>;
    if (matrix.width > 16) kernel = matrix.width == 32 ? lock_free_kernel<32> : lock_free_kernel<64>;
    const auto blocks = static_cast<unsigned>(divide_up(concurrent_updates_, bins_per_block));
    launch(device(), kernel, {.blocks = dim3(blocks), .threads = block_threads}, matrix, cells_.data(),
           cells_.size(), huber);
  }

  std::size_t concurrent_updates_;
  Buffer<Cell> cells_;
};

}  // namespace
}  // namespace sgd

std::unique_ptr<descent::SgdEngine> make_lock_free_sgd(std::size_t rank, std::size_t concurrent_updates) {
  return std::make_unique<sgd::LockFreeSgd>(rank, concurrent_updates);
}

}  // namespace lacuna::kernels::cuda
