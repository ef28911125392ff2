// Correlation with a block for every pair and triplet of tiles, whatever their order.
#include "kernels/cuda/ablations/ablations.hpp"
#include "kernels/cuda/correlation.cuh"

namespace lacuna::kernels::cuda {
namespace {

struct BoundingBox {
  static dim3 for_pairs(unsigned tiles) { return {tiles, tiles}; }
  static dim3 for_triplets(unsigned tiles) { return {tiles, tiles, tiles}; }

  __device__ static bool find_place(TrianglePlace& place) {
    place = {blockIdx.y, blockIdx.x};
    return place.row >= place.column;
  }

  __device__ static bool find_place(TetrahedronPlace& place) {
    place = {blockIdx.z, blockIdx.y, blockIdx.x};
    return place.layer >= place.row && place.row >= place.column;
  }
};

}  // namespace

std::unique_ptr<Correlator> make_bounding_box_correlator() {
  return std::make_unique<correlation::CudaCorrelator<BoundingBox>>();
}

}  // namespace lacuna::kernels::cuda
