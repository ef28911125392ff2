// Puts one task of a pass over fibres in shared memory: its terms' vectors, its cells and their weights.
//
// It reads the factors' values, and scales its own vectors, so no kernel has to run between it and a solve.
#pragma once

#include "kernels/cuda/dense/cells.hpp"
#include "kernels/cuda/dense/fibre_plan.hpp"
#include "kernels/cuda/dense/huber.cuh"
#include "kernels/cuda/scales.cuh"

namespace lacuna::kernels::cuda {

struct FibreInputs {
  const FibreTask* tasks;
  const NodePair* node_pairs;  // the fibres over bins; over pairs, they are the bins
  const float* other_nodes;
  const std::uint16_t* cells;  // a line for each pair, or for each slot
  std::size_t line_cells;
  FactorView origin;
  FactorView destination;
  FactorView time;
  PairList pairs;
  Ring ring;
  bool begins_sweep;  // or else the kernel before has written nothing of the factors but the one solved last
  HuberWeights huber;
  SumScales scales;
};

inline constexpr int fibre_threads = 512;
inline constexpr int fibre_warps = fibre_threads / warp_lanes;
inline constexpr int bundle_fibres = 2 * fibre_warps;
// A thread holds its share of the terms' vectors in registers until it knows the scales.
inline constexpr int most_fibre_terms = 640;

// Halves by rows, padded so that an ldmatrix finds eight rows in different banks.
struct Panel {
  std::uint16_t* halves;
  int stride;

  static constexpr int stride_for(int columns) { return columns + 8; }

  __device__ std::uint16_t* at(int row, int column) const { return halves + row * stride + column; }
  __device__ std::uint32_t address(int row, int column) const { return shared_address(at(row, column)); }
  __device__ void set_quad(int row, int quad, float4 values) const {
    *reinterpret_cast<uint2*>(at(row, 4 * quad)) = {to_pair(values.x, values.y), to_pair(values.z, values.w)};
  }
};
static_assert(banks::stride_ways(16, Panel::stride_for(step_cells) / 8) == 1);

template <int Width, bool OverBins, bool Robust>
class FibreStage {
 public:
  // Times a term's scaled vector, a fibre's predictors give its prediction, negated, and its gains give h.
  struct alignas(16) Shared {
    std::uint16_t predictors[bundle_fibres][Panel::stride_for(Width)];
    float gains[bundle_fibres][Width];
    ColumnPeaks<Width> peaks;
  };

  static constexpr std::size_t panel_bytes(int terms) {
    return sizeof(std::uint16_t) *
           (terms * Panel::stride_for(Width) + (Robust ? 2 : 1) * bundle_fibres * Panel::stride_for(terms));
  }

  __device__ FibreStage(const FibreInputs& inputs, Shared& shared, void* panels)
      : task(inputs.tasks[blockIdx.x]),
        terms((task.end_step - task.first_step) * step_cells),
        vectors{static_cast<std::uint16_t*>(panels), Panel::stride_for(Width)},
        values{vectors.at(terms, 0), Panel::stride_for(terms)},
        weights{values.at(bundle_fibres, 0), values.stride},
        inputs_(inputs),
        shared_(shared) {}

  // Every thread of the block must call this. It waits for the kernel before only when it needs what that has
  // written.
  __device__ void fill() const {
    const Sources sources = look_up();
    shared_.peaks.clear();
    if (inputs_.begins_sweep) await_earlier_kernel();
    Quads quads;
    load_bins_or_origins(sources, quads);
    FibreVectors fibre = OverBins && inputs_.begins_sweep ? load_fibre(sources) : FibreVectors{};
    copy_cells(sources);
    if constexpr (!OverBins) {
      await_earlier_kernel();
      multiply_by_destinations(sources, quads);
      fibre = load_fibre(sources);
    }
    const float4 scales = store_scaled(quads);
    if (OverBins && !inputs_.begins_sweep) {
      await_earlier_kernel();
      fibre = load_fibre(sources);
    }
    store_fibre(fibre, scales);
    wait_for_copies<0>();
    __syncthreads();
    if constexpr (Robust) {
      reweight();
      __syncthreads();
    }
  }

  // Warp w has fibres 2w and 2w + 1.
  __device__ bool warp_has_fibres() const { return 2U * warp < task.fibres; }

  const int warp = uniform_warp_index();
  const FibreTask task;
  const int terms;
  const Panel vectors;
  const Panel values;   // w·x
  const Panel weights;  // only if robust

 private:
  static constexpr int bands = Width / 16;
  static constexpr int rows_at_once = fibre_threads / (Width / 4);
  static constexpr int held = most_fibre_terms / rows_at_once;
  using Quads = float4[held];

  // Where a thread's share comes from.
  struct Sources {
    std::uint32_t terms[held];  // bins, or keys
    NodePair fibre;
    std::uint32_t fibre_key;
    const std::uint16_t* cells;
  };

  // Quads of the fibre's own vector, of what turns a term's vector into h, and of the scales that the sums
  // must have.
  struct FibreVectors {
    float4 own;
    float4 other;
    float4 sum_scales;
  };

  // A thread has one quad of this fibre, of this term, and of every rows_at_once-th term after it.
  __device__ static std::uint32_t own_row() { return threadIdx.x / (Width / 4); }

  // Over pairs, the bin stands in for the pair. The task's last fibre stands in for those that it lacks.
  __device__ NodePair fibre_at(std::uint32_t number) const {
    const std::uint32_t fibre = task.first_fibre + min(number, task.fibres - 1);
    return OverBins ? inputs_.node_pairs[fibre] : NodePair{fibre, 0};
  }

  // What stands in for a pair that is only padding does not matter, since it has no cells.
  __device__ std::uint32_t key_of(std::uint32_t pair) const {
    return inputs_.pairs.keys[min(pair, inputs_.pairs.count - 1)];
  }

  __device__ Sources look_up() const {
    const std::uint32_t first_term = task.first_step * step_cells;
    Sources sources;
#pragma unroll
    for (int at = 0; at < held; ++at) {
      const std::uint32_t term = first_term + min(at * rows_at_once + static_cast<int>(own_row()), terms - 1);
      sources.terms[at] = OverBins ? inputs_.ring.bin_of(term) : key_of(term);
    }
    sources.fibre = fibre_at(own_row());
    sources.fibre_key = OverBins && Robust ? key_of(sources.fibre.pair) : 0;
    const std::uint32_t copied = fibre_at(threadIdx.x / 16).pair;
    sources.cells =
        inputs_.cells + (OverBins ? copied : inputs_.ring.slot_of(copied)) * inputs_.line_cells + first_term;
    return sources;
  }

  __device__ float4 origin_of(std::uint32_t key) const {
    return load_quad<Width>(inputs_.origin.values, first_index(key));
  }
  __device__ float4 destination_of(std::uint32_t key) const {
    return load_quad<Width>(inputs_.destination.values, second_index(key));
  }
  __device__ float4 time_of(std::uint32_t bin) const {
    return bin < inputs_.time.rows ? load_quad<Width>(inputs_.time.values, bin) : float4{};
  }

  __device__ void load_bins_or_origins(const Sources& sources, Quads& quads) const {
#pragma unroll
    for (int at = 0; at < held; ++at) {
      const std::uint32_t source = sources.terms[at];
      quads[at] = at * rows_at_once >= terms ? float4{} : OverBins ? time_of(source) : origin_of(source);
    }
  }

  __device__ void multiply_by_destinations(const Sources& sources, Quads& quads) const {
#pragma unroll
    for (int at = 0; at < held; ++at) quads[at] = quads[at] * destination_of(sources.terms[at]);
  }

  __device__ FibreVectors load_fibre(const Sources& sources) const {
    const auto scale = [&](int column) { return inputs_.scales.of(4 * own_quad<Width>() + column); };
    FibreVectors fibre{
        .own = {}, .other = {1, 1, 1, 1}, .sum_scales = {scale(0), scale(1), scale(2), scale(3)}};
    if constexpr (OverBins) fibre.other = load_quad<Width>(inputs_.other_nodes, sources.fibre.other_node);
    if constexpr (Robust)
      fibre.own = OverBins ? origin_of(sources.fibre_key) * destination_of(sources.fibre_key)
                           : time_of(sources.fibre.pair);
    return fibre;
  }

  // Half a warp copies each fibre's.
  __device__ void copy_cells(const Sources& sources) const {
#pragma unroll 1
    for (int term = threadIdx.x % 16 * 8; term < (warp_has_fibres() ? terms : 0); term += 16 * 8)
      copy_async(reinterpret_cast<uint4*>(values.at(threadIdx.x / 16, term)),
                 reinterpret_cast<const uint4*>(sources.cells + term));
    commit_copies();
  }

  // Returns the scales of the thread's quad.
  __device__ float4 store_scaled(const Quads& quads) const {
    float4 peaks{};
#pragma unroll
    for (const float4& quad : quads) peaks = larger_sizes(peaks, quad);
    shared_.peaks.add(peaks);
    const float4 scales = shared_.peaks.scales(own_quad<Width>());
#pragma unroll
    for (int at = 0; at < held; ++at) {
      const int term = at * rows_at_once + own_row();
      if (term < terms) vectors.set_quad(term, own_quad<Width>(), quads[at] * inverses(scales));
    }
    return scales;
  }

  __device__ void store_fibre(const FibreVectors& fibre, float4 scales) const {
    if (own_row() >= bundle_fibres) return;
    if constexpr (Robust) {
      const float4 own = fibre.own * scales;
      predictors().set_quad(own_row(), own_quad<Width>(),
                            {fit_half(-own.x), fit_half(-own.y), fit_half(-own.z), fit_half(-own.w)});
    }
    reinterpret_cast<float4*>(shared_.gains[own_row()])[own_quad<Width>()] =
        own_row() < task.fibres ? fibre.other * scales * inverses(fibre.sum_scales) : float4{};
  }

  __device__ Panel predictors() const { return {shared_.predictors[0], Panel::stride_for(Width)}; }

  // Each warp takes some steps of 16 fibres. The tensor cores subtract the predictions from the cells, which
  // become w·x.
  __device__ void reweight() const {
    constexpr int warps_per_group = 8;
    const std::uint32_t first_fibre = 16 * (warp / warps_per_group);
    if (first_fibre >= task.fibres) return;
    const int lane = lane_index();
    Pair own[bands][4];
#pragma unroll
    for (int band = 0; band < bands; ++band)
      load_matrices(own[band], predictors().address(first_fibre + lane % 16, 16 * band + lane / 16 * 8));
#pragma unroll 2
    for (int term = warp % warps_per_group * step_cells; term < terms; term += warps_per_group * step_cells) {
      Pair cells[4];
      load_matrices(cells, values.address(first_fibre + lane % 16, term + lane / 16 * 8));
      Pair residuals[2][2] = {{cells[0], cells[1]}, {cells[2], cells[3]}};
#pragma unroll
      for (int band = 0; band < bands; ++band) {
        Pair band_vectors[4];
        load_matrices(band_vectors,
                      vectors.address(term + lane / 16 * 8 + lane % 8, 16 * band + lane / 8 % 2 * 8));
        mma(residuals[0], own[band], band_vectors[0], band_vectors[1]);
        mma(residuals[1], own[band], band_vectors[2], band_vectors[3]);
      }
      __syncwarp();
#pragma unroll
      for (int word = 0; word < 4; ++word) {
        const int row = first_fibre + word % 2 * 8 + group_index();
        const int column = term + word / 2 * 8 + 2 * member_index();
        const Pair robustness = inputs_.huber(residuals[word / 2][word % 2], cells[word]);
        *reinterpret_cast<Pair*>(weights.at(row, column)) = robustness;
        *reinterpret_cast<Pair*>(values.at(row, column)) = multiply(robustness, cells[word]);
      }
    }
  }

  const FibreInputs& inputs_;
  Shared& shared_;
};

}  // namespace lacuna::kernels::cuda
