#include "kernels/cuda/grouping.hpp"

#include <algorithm>
#include <bit>
#include <cub/device/device_radix_sort.cuh>

#include "kernels/cuda/launch.cuh"

namespace lacuna::kernels::cuda {
namespace {

__global__ void find_starts(const std::uint32_t* sorted_rows, std::uint32_t size, std::uint32_t row_count,
                            std::uint32_t* starts) {
  const std::size_t row = thread_index();
  if (row <= row_count) starts[row] = count_below(sorted_rows, size, row);
}

__global__ void deal_records(const Record* records, std::uint32_t size, const std::uint32_t* starts,
                             std::uint32_t row_count, const Target* targets) {
  const std::size_t index = thread_index();
  if (index >= size) return;
  const std::uint32_t row = count_below(starts, row_count, index + 1) - 1;
  write_record(targets[row].tiles, targets[row].first + (index - starts[row]), records[index]);
}

}  // namespace

Grouping::Grouping(const Device& device, Buffer<std::uint32_t> rows, Buffer<Record> records,
                   std::uint32_t row_count)
    : records_(std::move(records)), starts_(device, std::size_t{row_count} + 1) {
  const auto size = static_cast<std::uint32_t>(rows.size());
  const Buffer<std::uint32_t> spare_rows(device, size);
  Buffer<Record> spare_records(device, size);
  cub::DoubleBuffer keys(rows.data(), spare_rows.data());
  cub::DoubleBuffer values(records_.data(), spare_records.data());
  const int bits = std::max<int>(1, std::bit_width(row_count - 1));

  std::size_t scratch_bytes = 0;
  const auto sort = [&](void* scratch) {
    check(
        cub::DeviceRadixSort::SortPairs(scratch, scratch_bytes, keys, values, size, 0, bits, device.stream()),
        "sorting entries");
  };
  sort(nullptr);
  sort(Buffer<std::byte>(device, scratch_bytes).data());
  if (values.Current() != records_.data()) std::swap(records_, spare_records);

  launch(device, find_starts, grid_over(starts_.size()), keys.Current(), size, row_count, starts_.data());
  host_starts_ = starts_.download();
}

void Grouping::deal(const Device& device, std::span<const Target> targets) const {
  const Buffer<Target> device_targets(device, targets);
  launch(device, deal_records, grid_over(records_.size()), records_.data(), records_.size(), starts_.data(),
         targets.size(), device_targets.data());
}

}  // namespace lacuna::kernels::cuda
