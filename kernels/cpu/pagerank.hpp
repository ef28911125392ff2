#pragma once

#include <chrono>
#include <memory>
#include <utility>

#include "kernels/pagerank.hpp"

namespace lacuna::kernels::cpu {

template <typename Draws>
Visits take_walks(const WalkTable& table, std::span<const Choice> seeds, std::uint32_t walks,
                  const Draws& draws) {
  const Paths paths{table.starts.data(), table.choices.data(), seeds.data(),
                    static_cast<std::uint32_t>(table.starts.size() - 1),
                    static_cast<std::uint32_t>(seeds.size())};
  std::vector<std::uint32_t> counts(table.numbers.size());
  const auto start = std::chrono::steady_clock::now();
  for (std::uint32_t walk = 0; walk < walks; ++walk) {
    take_walk(paths, draws, walk, [&](std::uint32_t vertex) { ++counts[vertex]; });
  }
  return {std::move(counts), std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()};
}

std::unique_ptr<Walker> make_walker();

}  // namespace lacuna::kernels::cpu
