// The solver's arrays: aligned for the widest vectors, and counted.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory_resource>
#include <new>
#include <vector>

namespace lacuna::kernels::cpu {

inline constexpr std::size_t line_bytes = 64;
inline constexpr std::size_t line_floats = line_bytes / sizeof(float);

constexpr std::size_t divide_up(std::size_t count, std::size_t unit) {
  return (count + unit - 1) / unit;
}

constexpr std::size_t round_up(std::size_t count, std::size_t unit) {
  return divide_up(count, unit) * unit;
}

template <class T>
using Array = std::pmr::vector<T>;

class Memory final : public std::pmr::memory_resource {
 public:
  std::size_t peak_bytes() const { return peak_bytes_; }

 private:
  void* do_allocate(std::size_t bytes, std::size_t /*alignment*/) override {
    void* block = ::operator new(bytes, std::align_val_t{line_bytes});
    const std::size_t held = held_bytes_ += bytes;
    std::size_t peak = peak_bytes_;
    while (peak < held && !peak_bytes_.compare_exchange_weak(peak, held)) {
    }
    return block;
  }

  void do_deallocate(void* block, std::size_t bytes, std::size_t /*alignment*/) override {
    held_bytes_ -= bytes;
    ::operator delete(block, std::align_val_t{line_bytes});
  }

  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::atomic<std::size_t> held_bytes_ = 0;
  std::atomic<std::size_t> peak_bytes_ = 0;
};

// Makes room in an array whose contents are of no further use, with some to spare for a window that grows.
template <class T>
void make_room(Array<T>& scratch, std::size_t size) {
  if (size <= scratch.size()) return;
  scratch = Array<T>(scratch.get_allocator());
  scratch.resize(size + size / 8);
}

}  // namespace lacuna::kernels::cpu
