// The tensor-core instructions that the kernels use, all present from compute capability 8.0.
//
// A lane has a *group*, lane / 4, and a *member* number, lane % 4. In the product D += A·B of shape m16n8k16,
// with each 32-bit register holding two halves, lane (g, m) holds:
//
//     A (16 × 16)   [0] row g, columns 2m, 2m + 1    [1] row g + 8    [2], [3] the same, 8 columns on
//     B (16 × 8)    [0] column g, rows 2m, 2m + 1    [1] the same, 8 rows on
//     D (16 × 8)    [0], [1] row g, columns 2m, 2m + 1    [2], [3] row g + 8
#pragma once

#include <cuda_fp16.h>

#include <cstdint>

#include "kernels/cuda/launch.cuh"

namespace lacuna::kernels::cuda {

// Two halves in a register.
using Pair = std::uint32_t;

inline constexpr float largest_half = 65504;

__device__ inline int group_index() {
  return lane_index() / 4;
}

__device__ inline int member_index() {
  return lane_index() % 4;
}

// The row and column of a place in a lower triangle that is packed by rows.
__device__ inline int2 place_in_triangle(int place) {
  // The root is exact for the first place of each row, which is all that the floor needs.
  const int row = static_cast<int>((sqrtf(static_cast<float>(8 * place + 1)) - 1) / 2);
  return {row, place - row * (row + 1) / 2};
}

// The same value, of which the assembler then knows nothing unless it is a constant. It must keep such a
// value in a register, where it would otherwise work it out again for each use.
template <typename Value>
__device__ Value opaque(Value value) {
  return __shfl_sync(all_lanes, value, lane_index());
}

__device__ inline __half2 as_halves(Pair pair) {
  return __halves2half2(__ushort_as_half(pair & 0xFFFFU), __ushort_as_half(pair >> 16));
}

__device__ inline float2 to_floats(Pair pair) {
  return __half22float2(as_halves(pair));
}

__device__ inline Pair to_pair(float low, float high) {
  Pair pair = 0;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

// The nearest value that is finite as a half.
__device__ inline float fit_half(float value) {
  return fminf(fmaxf(value, -largest_half), largest_half);
}

__device__ inline Pair multiply(Pair left, Pair right) {
  Pair product = 0;
  asm("mul.rn.f16x2 %0, %1, %2;" : "=r"(product) : "r"(left), "r"(right));
  return product;
}

__device__ inline Pair multiply_add(Pair left, Pair right, Pair addend) {
  Pair sum = 0;
  asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(sum) : "r"(left), "r"(right), "r"(addend));
  return sum;
}

// 1 in each half that is not zero, and else 0.
__device__ inline Pair one_unless_zero(Pair pair) {
  Pair ones = 0;
  asm("set.ne.f16x2.f16x2 %0, %1, %2;" : "=r"(ones) : "r"(pair), "r"(0U));
  return ones;
}

// An 8 × 8 matrix, of which lane (g, m) has columns 2m and 2m + 1 of row g.
__device__ inline Pair transposed(Pair matrix) {
  Pair moved = 0;
  asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(moved) : "r"(matrix));
  return moved;
}

// D += A·B, summed in single precision.
__device__ inline void mma(float (&d)[4], const Pair (&a)[4], Pair b0, Pair b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// D += A·B, with D in halves: [0] is row g, and [1] row g + 8.
__device__ inline void mma(Pair (&d)[2], const Pair (&a)[4], Pair b0, Pair b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0,%1}, {%2,%3,%4,%5}, {%6,%7}, {%0,%1};"
      : "+r"(d[0]), "+r"(d[1])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

__device__ inline std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

// Four 8 × 8 matrices of halves from shared memory. Lane l names row l % 8 of matrix l / 8, and lane (g, m)
// gets rows 2m and 2m + 1 of column g of each.
__device__ inline void load_transposed(Pair (&matrices)[4], std::uint32_t row_address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(matrices[0]), "=r"(matrices[1]), "=r"(matrices[2]), "=r"(matrices[3])
               : "r"(row_address));
}

// The same, where lane (g, m) gets columns 2m and 2m + 1 of row g.
__device__ inline void load_matrices(Pair (&matrices)[4], std::uint32_t row_address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(matrices[0]), "=r"(matrices[1]), "=r"(matrices[2]), "=r"(matrices[3])
               : "r"(row_address));
}

// Starts a copy of 16 bytes to shared memory that passes through no register.
__device__ inline void copy_async(uint4* shared, const uint4* global) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(shared)), "l"(global)
               : "memory");
}

__device__ inline void commit_copies() {
  asm volatile("cp.async.commit_group;" ::: "memory");
}

// Waits until at most the last `Pending` of this thread's commits are unfinished.
template <int Pending>
__device__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

__device__ inline void prefetch_to_l2(const void* global) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(global));
}

// The root of Huber's weight, min(1, huber / |residual|). A residual that is not finite gets 0.
__device__ inline float huber_root_weight(float residual, float root_huber) {
  float inverse_root = 0;
  asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse_root) : "f"(fabsf(residual)));
  return __saturatef(root_huber * inverse_root);
}

}  // namespace lacuna::kernels::cuda
