// This file is compiled for Hopper cards alone.
#include "kernels/cuda/dense/strip_cells.cuh"
#include "kernels/cuda/dense/wgmma_products.cuh"

namespace lacuna::kernels::cuda {
namespace {

struct WgmmaProducts {
  template <int PassWidth, bool OverBins, bool Robust>
  static void run(const Device& device, const BlockProduct& product) {
    const unsigned blocks =
        std::min(StripTask<PassWidth, OverBins>::count(product), device.multiprocessors());
    launch(device, wgmma_product<PassWidth, OverBins, Robust>,
           {dim3(blocks), wgmma_threads, sizeof(WgmmaStages<PassWidth>), true}, product);
  }
};

}  // namespace

std::unique_ptr<DenseCells> make_wgmma_cells(const CellSpace& space) {
  return make_strip_cells<WgmmaProducts>(space);
}

}  // namespace lacuna::kernels::cuda
