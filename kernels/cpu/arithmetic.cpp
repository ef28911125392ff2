#include "kernels/cpu/arithmetic.hpp"

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/arithmetic.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/cpu/matrix_unit.hpp"
#include "kernels/cpu/simd/cholesky.hpp"
#include "kernels/cpu/simd/dense.hpp"
#include "kernels/cpu/simd/listed.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::cpu::HWY_NAMESPACE {
namespace {

template <std::size_t width>
class VectorArithmetic final : public Arithmetic {
 public:
  explicit VectorArithmetic(std::size_t rank) : rank_(rank) {}

  void form_listed(const EntryRun& run, float huber, float* system) const override {
    ListedSystem<width>(run, rank_, huber).form(has_matrix_unit_, system);
  }

  void complete_basis(const Basis& basis, float huber) const override {
    HWY_NAMESPACE::complete_basis<width>(basis, rank_, huber);
  }

  void form_dense(const Bundle& bundle, const Basis& basis, float huber,
                  BundleScratch& scratch) const override {
    DenseSystems<width>(bundle, basis, rank_, huber, scratch).form();
  }

  void fold_pairs(std::span<const PairSystem> pairs, float* system) const override {
    HWY_NAMESPACE::fold_pairs<width>(pairs, rank_, system);
  }

  void add_systems(const float* systems, std::size_t count, float* total) const override {
    const LineTag d;
    const std::size_t stride = system_stride(rank_);
    for (const float* system = systems; system < systems + count * stride; system += stride) {
      for (std::size_t k = 0; k < stride; k += hn::Lanes(d)) {
        hn::Store(hn::Add(hn::Load(d, total + k), hn::Load(d, system + k)), d, total + k);
      }
    }
  }

  void factorise(const float* systems, std::span<const float, group_systems> ridges,
                 float* group) const override {
    static_assert(group_systems == line_floats);
    transpose_rows(LineTag(), systems, system_stride(rank_), group);
    for (std::size_t lane = 0; lane < group_systems; lane += lanes<LineTag>) {
      factorise_lanes(group + lane, &ridges[lane], rank_);
    }
  }

  void substitute(const float* group, float* rows) const override {
    for (std::size_t lane = 0; lane < group_systems; lane += lanes<LineTag>) {
      substitute_lanes(group + lane, rows + lane, rank_);
    }
  }

 private:
  std::size_t rank_;
  bool has_matrix_unit_ = suits_tiles<width> && enable_matrix_unit();
};

template <std::size_t width>
std::unique_ptr<Arithmetic> make_at_least(std::size_t rank) {
  if constexpr (width < max_rank) {
    if (rank > width) return make_at_least<padded_width(width + 1)>(rank);
  }
  return std::make_unique<VectorArithmetic<width>>(rank);
}

std::unique_ptr<Arithmetic> make_for_target(std::size_t rank) {
  return make_at_least<padded_width(1)>(rank);
}

}  // namespace
}  // namespace lacuna::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lacuna::kernels::cpu {

HWY_EXPORT(make_for_target);

std::unique_ptr<Arithmetic> make_arithmetic(std::size_t rank) {
  return HWY_DYNAMIC_DISPATCH(make_for_target)(rank);
}

}  // namespace lacuna::kernels::cpu
#endif
