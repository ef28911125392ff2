#include "kernels/cuda/time_block.hpp"

#include <algorithm>
#include <limits>

#include "kernels/cuda/bank_order.hpp"
#include "kernels/cuda/grouping.hpp"
#include "kernels/cuda/launch.cuh"

namespace lacuna::kernels::cuda {
namespace {

struct Source {
  const Tile* tiles;
  std::uint32_t entries;
  std::uint32_t entries_before;
};

// The grid's second dimension is the bin.
__global__ void rekey(const Source* sources, bool by_origin, std::uint32_t* rows, Record* records) {
  const Source source = sources[blockIdx.y];
  const std::size_t entry = thread_index();
  if (entry >= source.entries) return;
  Record record = read_record(source.tiles, entry);
  const std::uint32_t origin = first_index(record.key);
  const std::uint32_t destination = second_index(record.key);
  record.key = make_key(by_origin ? destination : origin, blockIdx.y);
  rows[source.entries_before + entry] = by_origin ? origin : destination;
  records[source.entries_before + entry] = record;
}

Grouping group_by_node(const Device& device, const Slabs& slabs, std::uint32_t first_bin,
                       std::uint32_t end_bin, Mode mode, std::uint32_t row_count) {
  std::vector<Source> sources;
  std::size_t entries = 0;
  std::uint32_t largest = 0;
  for (std::uint32_t bin = first_bin; bin < end_bin; ++bin) {
    sources.push_back({slabs[bin].tiles.data(), slabs[bin].entries, static_cast<std::uint32_t>(entries)});
    entries += slabs[bin].entries;
    largest = std::max(largest, slabs[bin].entries);
  }
  if (entries > std::numeric_limits<std::int32_t>::max()) {
    throw DeviceError("the GPU back end takes at most 2³¹ entries in one block of bins");
  }
  Buffer<std::uint32_t> rows(device, entries);
  Buffer<Record> records(device, entries);
  Grid grid = grid_over(largest);
  grid.blocks.y = sources.size();
  launch(device, rekey, grid, Buffer<Source>(device, sources).data(), mode == origin_mode, rows.data(),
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
