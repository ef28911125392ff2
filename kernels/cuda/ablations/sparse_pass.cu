// The sparse kernel without tensor cores, and with its products stored in global memory.
#include <cmath>
#include <stdexcept>

#include "kernels/cuda/ablations/ablations.hpp"
#include "kernels/cuda/sparse_pass.cuh"

namespace lacuna::kernels::cuda {
namespace {

constexpr int width = 32;
constexpr int planes = width / 8;

// The same sums on the ordinary single-precision units. Shuffles bring each lane its rows and columns.
class ScalarSums : public TensorSums<width> {
 public:
  using TensorSums::TensorSums;

  __device__ void add(const Products<width>& products, std::uint32_t /*tile_number*/) {
#pragma unroll 1
    for (int member = 0; member < 4; ++member) {
#pragma unroll
      for (int quarter = 0; quarter < quarters; ++quarter) add_two_entries(products, quarter, member);
    }
  }

 private:
  __device__ void add_two_entries(const Products<width>& products, int quarter, int member) {
    const auto from_group = [&](Pair pair, int group) {
      return to_floats(__shfl_sync(all_lanes, pair, 4 * group + member));
    };
    const auto add_to = [](float& sum, float2 left, float2 right) {
      sum = fmaf(left.x, right.x, fmaf(left.y, right.y, sum));
    };
    const float2 x = from_group(products.x[quarter], 0);
    float2 columns[planes][2];
#pragma unroll
    for (int plane = 0; plane < planes; ++plane) {
      const Pair h = products.h[plane][quarter];
      const float2 row = from_group(h, group_index());
      columns[plane][0] = from_group(h, 2 * member_index());
      columns[plane][1] = from_group(h, 2 * member_index() + 1);
      add_to(right_[plane / 2][plane % 2 * 2], row, x);
#pragma unroll
      for (int other = 0; other <= plane; ++other) {
        add_to(gram_[plane / 2][other][plane % 2 * 2], row, columns[other][0]);
        add_to(gram_[plane / 2][other][plane % 2 * 2 + 1], row, columns[other][1]);
      }
    }
  }
};

// A tile's part of the Khatri-Rao product, in global memory.
struct StoredTile {
  uint4 h[planes][warp_lanes];
  uint4 x[4];
};

class ProductWriter {
 public:
  __device__ explicit ProductWriter(const SparsePass& pass)
      : tiles_(static_cast<StoredTile*>(pass.stored_products)) {}

  __device__ void add(const Products<width>& products, std::uint32_t tile_number) {
    const auto pack = [](const Pair(&pairs)[quarters]) {
      return uint4{pairs[0], pairs[1], pairs[2], pairs[3]};
    };
    StoredTile& tile = tiles_[tile_number];
#pragma unroll
    for (int plane = 0; plane < planes; ++plane) tile.h[plane][lane_index()] = pack(products.h[plane]);
    if (group_index() == 0) tile.x[member_index()] = pack(products.x);
  }

  __device__ void flush(float* /*partial*/) {}

 private:
  StoredTile* tiles_;
};

class ProductReader {
 public:
  struct Cursor {
    __device__ explicit Cursor(const Tile* /*tile*/) {}
    __device__ static std::nullptr_t next() { return nullptr; }
  };

  __device__ ProductReader(const SparsePass& pass, uint4* /*cache*/)
      : tiles_(static_cast<const StoredTile*>(pass.stored_products)) {}

  __device__ void begin(const Run& /*run*/) {}

  template <typename Weights>
  __device__ Products<width> products(std::nullptr_t /*tile*/, Weights /*given*/,
                                      std::uint32_t tile_number) const {
    const auto unpack = [](Pair(&pairs)[quarters], const uint4* stored) {
      const Packed<4> words = stream_words(stored);
#pragma unroll
      for (int quarter = 0; quarter < quarters; ++quarter) pairs[quarter] = words.at[quarter];
    };
    const StoredTile& tile = tiles_[tile_number];
    Products<width> products;
#pragma unroll
    for (int plane = 0; plane < planes; ++plane) unpack(products.h[plane], &tile.h[plane][lane_index()]);
    unpack(products.x, &tile.x[member_index()]);
    return products;
  }

 private:
  const StoredTile* tiles_;
};

void check_pass(const SparsePass& pass) {
  if (pass.width == width && !std::isfinite(pass.root_huber)) return;
  throw std::invalid_argument("this kernel takes only ranks 17 to 32, and no Huber threshold");
}

}  // namespace

void run_pass_without_tensor_cores(const Device& device, const SparsePass& pass) {
  check_pass(pass);
  launch_implicit<width, false, ScalarSums>(device, pass);
}

void run_pass_with_stored_products(const Device& device, const SparsePass& pass) {
  check_pass(pass);
  const Buffer<StoredTile> stored(device, pass.tiles);
  SparsePass storing = pass;
  storing.stored_products = stored.data();
  launch_implicit<width, false, ProductWriter>(device, storing);
  storing.cached = {};
  launch_pass<width, ProductReader, TensorSums<width>>(device, storing);
}

}  // namespace lacuna::kernels::cuda
