#include "kernels/cpu/pagerank.hpp"

#include <chrono>

namespace lacuna::kernels::cpu {
namespace {

class CpuWalker final : public Walker {
 public:
  Visits walk(const WalkTable& table, std::span<const Choice> seeds, const WalkOptions& options) override {
    const Paths paths{table.starts.data(), table.choices.data(), seeds.data(),
                      static_cast<std::uint32_t>(table.starts.size() - 1),
                      static_cast<std::uint32_t>(seeds.size())};
    std::vector<std::uint32_t> counts(table.numbers.size());
    const auto take_all = [&](const auto& draws) {
      for (std::uint32_t walk = 0; walk < options.walks; ++walk) {
        take_walk(paths, draws, walk, [&](std::uint32_t vertex) { ++counts[vertex]; });
      }
    };
    const auto start = std::chrono::steady_clock::now();
    if (options.draws == Draws::low_discrepancy) {
      const Sequence sequence = make_sequence(options);
      take_all(LowDiscrepancyDraws{&sequence});
    } else {
      take_all(PseudorandomDraws(options.damping));
    }
    return {std::move(counts),
            std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()};
  }
};

}  // namespace

std::unique_ptr<Walker> make_walker() {
  return std::make_unique<CpuWalker>();
}

}  // namespace lacuna::kernels::cpu
