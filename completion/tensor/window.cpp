#include "completion/tensor/window.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

namespace lacuna::completion {

Slab make_slab(std::span<const Cell> cells, const Workers& workers) {
  std::vector<Measurement> measurements(cells.size());
  std::atomic<bool> has_bounds = false;
  workers.for_each(cells.size(), cells_per_group, [&](std::size_t index) {
    const Cell& cell = cells[index];
    measurements[index] = {key_of(cell.pair), cell.lower_bound ? -1 : static_cast<float>(cell.value)};
    if (cell.lower_bound) has_bounds.store(true, std::memory_order_relaxed);
  });
  if (has_bounds) std::erase_if(measurements, [](Measurement own) { return own.value < 0; });
  if (measurements.empty()) return nullptr;
  return std::make_shared<const std::vector<Measurement>>(std::move(measurements));
}

Window::Window(BinIndex first, std::vector<Slab> slabs)
    : length_(std::ssize(slabs)), first_(first), slabs_(slabs.size()) {
  for (std::size_t bin = 0; bin < slabs.size(); ++bin) replace(slabs_[bin], std::move(slabs[bin]));
}

void Window::put(BinIndex bin, Slab slab) {
  while (!slabs_.empty() && bin - first_ >= length_) drop_oldest();
  if (slabs_.empty()) first_ = bin;
  if (bin < first_) return;
  const auto position = static_cast<std::size_t>(bin - first_);
  slabs_.resize(std::max(slabs_.size(), position + 1));
  replace(slabs_[position], std::move(slab));
}

void Window::drop_oldest() {
  replace(slabs_.front(), nullptr);
  slabs_.pop_front();
  ++first_;
}

void Window::replace(Slab& held, Slab slab) {
  if (held) {
    entries_ -= held->size();
    --measured_bins_;
  }
  held = std::move(slab);
  if (held) {
    entries_ += held->size();
    ++measured_bins_;
  }
}

}  // namespace lacuna::completion
