#include "kernels/cuda/measured_bins.hpp"

#include <algorithm>
#include <utility>

#include "kernels/cuda/slab_selection.cuh"

namespace lacuna::kernels::cuda {
namespace {

struct ScaledRecords {
  __device__ bool select(std::uint32_t index, Record& record) const {
    const auto [key, value] = measurements[index];
    const std::uint32_t place = keys.find(key);
    if (place == keys.count) return false;
    const PairScale pair = scales[place];
    record = make_record(pair.origin(), pair.destination(), pair.entry_value(value), 1);
    return true;
  }

  std::uint32_t bin;
  std::uint32_t size;
  const Measurement* measurements;
  PairList keys;  // of the scales
  const PairScale* scales;
};

constexpr unsigned projection_teams = 16;

// A block takes a slab. Its teams take turns at the entries, with a thread for each component.
__global__ void project_slabs(const SlabList::Item* slabs, const float* origins, const float* destinations,
                              unsigned rank, Projection* projections) {
  __shared__ float sums[projection_teams][max_rank];
  const SlabList::Item slab = slabs[blockIdx.x];
  const unsigned team = threadIdx.x / max_rank;
  const unsigned r = threadIdx.x % max_rank;
  float sum = 0;
  for (std::uint32_t entry = team; entry < slab.entries && r < rank; entry += projection_teams) {
    const Record record = read_record(slab.tiles, entry);
    sum += __half2float(__ushort_as_half(record.value)) * origins[first_index(record.key) * rank + r] *
           destinations[second_index(record.key) * rank + r];
  }
  sums[team][r] = sum;
  __syncthreads();
  if (team > 0) return;
  for (unsigned other = 1; other < projection_teams; ++other) sum += sums[other][r];
  projections[slab.bin].sums[r] = sum;
  if (r == 0) projections[slab.bin].entries = slab.entries;
}

}  // namespace

std::size_t MeasuredBins::scale_into(Slabs& slabs, std::span<const MeasuredBin> bins,
                                     std::span<const PairScale> pairs) {
  decltype(copies_) kept;
  for (const MeasuredBin& bin : bins) kept.insert(copies_.extract(bin));
  copies_ = std::move(kept);

  std::vector<std::uint32_t> keys(pairs.size());
  std::ranges::transform(pairs, keys.begin(), &PairScale::key);
  const Buffer<std::uint32_t> device_keys(device_, keys);
  const PairList key_list{device_keys.data(), static_cast<std::uint32_t>(keys.size())};
  const Buffer<PairScale> scales(device_, pairs);
  std::size_t sent = 0;
  std::vector<ScaledRecords> sources;
  for (std::uint32_t bin = 0; bin < bins.size(); ++bin) {
    const std::span own = bins[bin] ? std::span(*bins[bin]) : std::span<const Measurement>();
    const auto [copy, is_new] = copies_.try_emplace(bins[bin], device_, own);
    if (is_new) sent += own.size();
    sources.push_back(
        {bin, static_cast<std::uint32_t>(own.size()), copy->second.data(), key_list, scales.data()});
  }
  slabs.write_selected(sources);
  return sent;
}

std::vector<Projection> project(const Device& device, const Slabs& slabs, const Factors& factors) {
  const SlabList all = slabs.list(0, slabs.shape().bins);
  const Buffer<Projection> projections(device, all.items.size());
  launch(device, project_slabs, {dim3(all.items.size()), projection_teams * max_rank}, all.on(device).data(),
         Buffer<float>(device, factors.origin).data(), Buffer<float>(device, factors.destination).data(),
         factors.rank, projections.data());
  return projections.download();
}

}  // namespace lacuna::kernels::cuda
