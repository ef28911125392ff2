// The λ(ω) map launches only the blocks that have work.
#include "kernels/cuda/correlation.cuh"
#include "kernels/cuda/correlation.hpp"

namespace lacuna::kernels::cuda {
namespace {

static_assert(tetrahedron_size(max_profiles / Links::tile_side) <= INT32_MAX);

struct BlockMap {
  static dim3 for_pairs(unsigned tiles) { return dim3(triangle_size(tiles)); }
  static dim3 for_triplets(unsigned tiles) { return dim3(tetrahedron_size(tiles)); }

  __device__ static bool find_place(TrianglePlace& place) {
    place = place_in_triangle(blockIdx.x);
    return true;
  }

  __device__ static bool find_place(TetrahedronPlace& place) {
    // A cube root and a square root are too dear for every warp to take.
    __shared__ unsigned found[3];
    if (threadIdx.x == 0) {
      place = place_in_tetrahedron(blockIdx.x);
      found[0] = place.layer;
      found[1] = place.row;
      found[2] = place.column;
    }
    __syncthreads();
    place = {found[0], found[1], found[2]};
    return true;
  }
};

}  // namespace

std::unique_ptr<Correlator> make_correlator() {
  return std::make_unique<correlation::CudaCorrelator<BlockMap>>();
}

}  // namespace lacuna::kernels::cuda
