#include "kernels/cuda/time_block.hpp"

#include <limits>

#include "kernels/cuda/bank_order.hpp"
#include "kernels/cuda/grouping.hpp"
#include "kernels/cuda/slab_list.cuh"

namespace lacuna::kernels::cuda {
namespace {

__global__ void rekey(const SlabList::Item* slabs, bool by_origin, std::uint32_t* rows, Record* records) {
  for_own_records(slabs, [&](Record record, std::size_t entry) {
    const std::uint32_t origin = first_index(record.key);
    const std::uint32_t destination = second_index(record.key);
    record.key = make_key(by_origin ? destination : origin, blockIdx.x);
    rows[entry] = by_origin ? origin : destination;
    records[entry] = record;
  });
}

Grouping group_by_node(const Device& device, const Slabs& slabs, std::uint32_t first_bin,
                       std::uint32_t end_bin, Mode mode, std::uint32_t row_count) {
  const SlabList block = slabs.list(first_bin, end_bin);
  if (block.entries > std::numeric_limits<std::int32_t>::max()) {
    throw DeviceError("the GPU back end takes at most 2³¹ entries in one block of bins");
  }
  Buffer<std::uint32_t> rows(device, block.entries);
  Buffer<Record> records(device, block.entries);
  launch(device, rekey, grid_over(block), block.on(device).data(), mode == origin_mode, rows.data(),
         records.data());
  return {device, std::move(rows), std::move(records), row_count};
}

}  // namespace

TimeBlock make_time_block(const Device& device, const Slabs& slabs, std::uint32_t first_bin,
                          std::uint32_t end_bin, Mode mode, bool bank_order) {
  const std::uint32_t rows = mode == origin_mode ? slabs.shape().origins : slabs.shape().destinations;
  const Grouping grouping = group_by_node(device, slabs, first_bin, end_bin, mode, rows);

  TimeBlock block{{}, {0}};
  for (std::uint32_t row = 0; row < rows; ++row) {
    block.row_starts.push_back(block.row_starts.back() + divide_up(grouping.count(row), tile_entries));
  }
  block.tiles = Buffer<Tile>(device, block.row_starts.back());
  block.tiles.zero();

  std::vector<Target> targets;
  std::vector<RowEntries> filled;
  for (std::uint32_t row = 0; row < rows; ++row) {
    targets.push_back({.tiles = block.tiles.data() + block.row_starts[row]});
    filled.push_back({targets.back().tiles, grouping.count(row)});
  }
  grouping.deal(device, targets);
  if (bank_order) order_for_banks(device, filled);
  return block;
}

}  // namespace lacuna::kernels::cuda
