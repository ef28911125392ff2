#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/cpu/memory.hpp"

namespace lacuna::kernels::cpu {

// An entry as one of its three rows sees it: `first` and `second` are its other two indices.
struct RowEntry {
  std::uint32_t first = 0;
  std::uint32_t second = 0;
  float value = 0;
  float weight = 1;
};

// The entries of one row, field by field. Adding at the back and dropping from the front take constant time
// on average. Weights take no room until keep_weights() is called.
class SparseRow {
 public:
  explicit SparseRow(Memory& memory)
      : first_(&memory), second_(&memory), values_(&memory), weights_(&memory) {}

  std::size_t size() const { return values_.size() - head_; }
  bool has_weights() const { return has_weights_; }

  std::span<const std::uint32_t> first() const { return std::span(first_).subspan(head_); }
  std::span<const std::uint32_t> second() const { return std::span(second_).subspan(head_); }
  std::span<const float> values() const { return std::span(values_).subspan(head_); }
  std::span<const float> weights() const { return std::span(weights_).subspan(has_weights_ ? head_ : 0); }

  RowEntry operator[](std::size_t position) const {
    const std::size_t at = head_ + position;
    return {first_[at], second_[at], values_[at], has_weights_ ? weights_[at] : 1};
  }

  // Several threads may put at once, each to its own positions.
  void put(std::size_t position, const RowEntry& entry) {
    const std::size_t at = head_ + position;
    first_[at] = entry.first;
    second_[at] = entry.second;
    values_[at] = entry.value;
    if (has_weights_) weights_[at] = entry.weight;
  }

  void keep_weights();

  // Replaces `removed` entries at `position` with room for `added`, which the caller then puts.
  void splice(std::size_t position, std::size_t removed, std::size_t added);

  void drop_front(std::size_t count);

 private:
  template <class Function>
  void for_each_field(const Function& function);

  void reallocate(std::size_t capacity);

  Array<std::uint32_t> first_;
  Array<std::uint32_t> second_;
  Array<float> values_;
  Array<float> weights_;
  std::size_t head_ = 0;
  bool has_weights_ = false;
};

}  // namespace lacuna::kernels::cpu
