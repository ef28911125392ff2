#include "kernels/cuda/dense/mma_products.cuh"
#include "kernels/cuda/dense/strip_cells.cuh"

namespace lacuna::kernels::cuda {
namespace {

struct MmaProducts {
  template <int PassWidth, bool OverBins, bool Robust>
  static void run(const Device& device, const BlockProduct& product) {
    launch(device, mma_product<PassWidth, OverBins, Robust>,
           {dim3(StripTask<PassWidth, OverBins>::count(product)), mma_threads,
            2 * Strips<PassWidth>::step_bytes, true},
           product);
  }
};

}  // namespace

std::unique_ptr<DenseCells> make_mma_cells(const CellSpace& space) {
  return make_strip_cells<MmaProducts>(space);
}

}  // namespace lacuna::kernels::cuda
