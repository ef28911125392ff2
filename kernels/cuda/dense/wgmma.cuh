// Hopper's instructions: products that four warps make together, copies by the card's copy engine, and the
// barriers on which those report.
//
// In D (64 × N) += A (64 × 16) · B (16 × N), each warp has 16 rows of A and D in its registers, as mma.cuh
// describes for each eight columns. B is read from shared memory in *squares* of 8 × 8 halves.
#pragma once

#include "kernels/cuda/mma.cuh"

namespace lacuna::kernels::cuda {

inline constexpr int warp_group_threads = 128;

// Where a B lies: its first square, and the bytes to the next square down and to the next across.
__device__ inline std::uint64_t describe_matrix(std::uint32_t address, std::uint32_t down,
                                                std::uint32_t across) {
  return std::uint64_t{across >> 4} << 32 | down >> 4 << 16 | address >> 4;
}

#define LACUNA_4(kind, d, i) kind((d)[i]), kind((d)[(i) + 1]), kind((d)[(i) + 2]), kind((d)[(i) + 3])
#define LACUNA_16(kind, d, i) \
  LACUNA_4(kind, d, i), LACUNA_4(kind, d, (i) + 4), LACUNA_4(kind, d, (i) + 8), LACUNA_4(kind, d, (i) + 12)

// In these three, a square holds eight terms of one column, then of the next.
__device__ inline void multiply_async(float (&d)[68], const Pair (&a)[4], std::uint64_t b) {
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n136k16.f32.f16.f16 "
      "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,"
      "%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,%48,%49,"
      "%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63,%64,%65,%66,%67}, "
      "{%68,%69,%70,%71}, %72, 1, 1, 1, 0;"
      : LACUNA_16("+f", d, 0), LACUNA_16("+f", d, 16), LACUNA_16("+f", d, 32), LACUNA_16("+f", d, 48),
        LACUNA_4("+f", d, 64)
      : LACUNA_4("r", a, 0), "l"(b));
}

__device__ inline void multiply_async(float (&d)[20], const Pair (&a)[4], std::uint64_t b) {
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n40k16.f32.f16.f16 "
      "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19}, "
      "{%20,%21,%22,%23}, %24, 1, 1, 1, 0;"
      : LACUNA_16("+f", d, 0), LACUNA_4("+f", d, 16)
      : LACUNA_4("r", a, 0), "l"(b));
}

__device__ inline void multiply_async(float (&d)[8], const Pair (&a)[4], std::uint64_t b) {
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7}, "
      "{%8,%9,%10,%11}, %12, 1, 1, 1, 0;"
      : LACUNA_4("+f", d, 0), LACUNA_4("+f", d, 4)
      : LACUNA_4("r", a, 0), "l"(b));
}

// For 64 columns, in halves. Here a square holds one term of eight columns, then the next.
__device__ inline void multiply_async(Pair (&d)[16], const Pair (&a)[4], std::uint64_t b) {
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n64k16.f16.f16.f16 "
      "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15}, {%16,%17,%18,%19}, %20, 1, 1, 1, 1;"
      : LACUNA_16("+r", d, 0)
      : LACUNA_4("r", a, 0), "l"(b));
}

#undef LACUNA_16
#undef LACUNA_4

// Products are queued between these two, and their registers must not be touched meanwhile.
__device__ inline void begin_products() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ inline void finish_products() {
  asm volatile("wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 0;" ::: "memory");
}

// Keeps the compiler from moving work on these registers past this point.
__device__ inline void pin(float& value) {
  asm volatile("" : "+f"(value)::"memory");
}

__device__ inline void pin(Pair& value) {
  asm volatile("" : "+r"(value)::"memory");
}

template <typename Element, int Size>
__device__ void pin(Element (&values)[Size]) {
#pragma unroll
  for (Element& value : values) pin(value);
}

// Sets the registers of each thread in the warp group. One group gives up those that others take.
template <int Registers>
__device__ void give_up_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
}

template <int Registers>
__device__ void take_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
}

// In shared memory. A phase ends once all arrivals, and all bytes that they have announced, have come.
class Barrier {
 public:
  // The block must synchronise before it is used.
  __device__ void start(std::uint32_t arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;\nfence.proxy.async.shared::cta;" ::"r"(address()),
                 "r"(arrivals)
                 : "memory");
  }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address()) : "memory");
  }

  __device__ void arrive_and_expect(std::uint32_t bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address()), "r"(bytes)
                 : "memory");
  }

  // Starts a copy from global to shared memory, whose bytes count here.
  __device__ void copy(std::uint32_t to, const void* from, std::uint32_t bytes) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
        "l"(from), "r"(bytes), "r"(address())
        : "memory");
  }

  // Waits for the end of a phase, which is the present one or the one before.
  __device__ void wait(std::uint32_t phase) {
    asm volatile(
        "{\n.reg .pred ended;\nagain:\nmbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;\n"
        "@!ended bra again;\n}" ::"r"(address()),
        "r"(phase & 1U)
        : "memory");
  }

 private:
  __device__ std::uint32_t address() { return shared_address(&state_); }

  std::uint64_t state_;
};

}  // namespace lacuna::kernels::cuda
