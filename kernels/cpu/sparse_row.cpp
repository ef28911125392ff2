#include "kernels/cpu/sparse_row.hpp"

#include <type_traits>
#include <utility>

namespace lacuna::kernels::cpu {

template <class Function>
void SparseRow::for_each_field(const Function& function) {
  function(first_);
  function(second_);
  function(values_);
  if (has_weights_) function(weights_);
}

void SparseRow::reallocate(std::size_t capacity) {
  for_each_field([&](auto& field) {
    std::remove_reference_t<decltype(field)> fresh(field.get_allocator());
    fresh.reserve(capacity);
    fresh.assign(field.begin() + head_, field.end());
    field = std::move(fresh);
  });
  head_ = 0;
}

void SparseRow::keep_weights() {
  if (has_weights_) return;
  weights_.reserve(values_.capacity());
  weights_.assign(values_.size(), 1);
  has_weights_ = true;
}

void SparseRow::splice(std::size_t position, std::size_t removed, std::size_t added) {
  if (values_.size() - removed + added > values_.capacity()) {
    // The spare room differs with the size, so rows that fill at one rate do not all move in the same bin.
    reallocate(size() - removed + added + size() / 8 + size() / 64 * (size() % 8));
  }
  for_each_field([&](auto& field) {
    const auto at = field.begin() + head_ + position;
    if (added > removed) {
      field.insert(at + removed, added - removed, 0);
    } else {
      field.erase(at + added, at + removed);
    }
  });
}

void SparseRow::drop_front(std::size_t count) {
  head_ += count;
  if (head_ > size()) reallocate(size());
}

}  // namespace lacuna::kernels::cpu
