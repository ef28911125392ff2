#include "kernels/cpu/sweeper.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

namespace lacuna::kernels::cpu {
namespace {

constexpr std::size_t chunk_entries = 8192;
constexpr std::size_t chunk_pair_systems = 128;

// Rough costs in cycles. The balancer corrects them by measurement.
double entry_cycles(std::size_t rank) {
  return 6 + static_cast<double>(system_size(rank)) / 16;
}

double system_cycles(std::size_t rank) {
  return 50 + static_cast<double>(system_size(rank));
}

double cell_cycles(std::size_t rank) {
  return entry_cycles(rank) / 6;
}

std::size_t basis_size(std::size_t width) {
  return (2 * segment_cells + width) * width;
}

Fibre advanced(Fibre fibre, std::size_t cells) {
  return {fibre.values + cells, fibre.weights != nullptr ? fibre.weights + cells : nullptr};
}

}  // namespace

Sweeper::Sweeper(std::size_t rank, const Window& window, std::array<Factor, 3>& factors, Memory& memory,
                 Team& team)
    : rank_(rank),
      window_(window),
      factors_(factors),
      team_(team),
      arithmetic_(make_arithmetic(rank)),
      loops_{BalancedLoop(team), BalancedLoop(team), BalancedLoop(team)},
      bases_(&memory),
      fibre_systems_(&memory),
      bundle_scratch_(team.size(), &memory),
      chunk_systems_(&memory),
      totals_(team.size() * group_systems * system_stride(rank), &memory),
      groups_(&memory) {}

double Sweeper::sweep(const SweepOptions& options) {
  double imbalance = 1;
  for (const Mode mode : {origin_mode, destination_mode}) {
    // A pair's system depends on A and B only through Huber's weights. Without them it serves both updates.
    if (mode == origin_mode || std::isfinite(options.huber)) form_fibres(along_bins, options.huber);
    imbalance = std::max(imbalance, form_chunks(mode, options.huber));
    solve(mode, {.ridge = options.ridge});
  }
  form_fibres(along_pairs, options.huber);
  imbalance = std::max(imbalance, form_chunks(time_mode, options.huber));
  solve(time_mode, {options.time_ridge, options.smoothness, options.smoothing_rounds});
  return imbalance;
}

void Sweeper::form_fibres(Direction direction, float huber) {
  const DenseBlock& dense = window_.dense();
  const std::size_t fibres = direction == along_bins ? dense.pairs().size() : window_.shape().bins;
  const std::size_t cells = direction == along_bins ? window_.shape().bins : dense.pairs().size();
  const std::size_t width = padded_width(rank_);
  segments_ = fibres > 0 ? divide_up(cells, segment_cells) : 0;
  make_room(bases_, segments_ * basis_size(width));
  make_room(fibre_systems_, fibres * segments_ * system_stride(rank_));

  // The h along one direction are the coefficients of the fibres that cross it.
  const Direction across = direction == along_bins ? along_pairs : along_bins;
  team_.for_each(segments_, entry_cycles(rank_) * cells, [&](std::size_t segment, std::size_t) {
    const Basis shared = basis(segment, cells);
    for (std::size_t cell = 0; cell < shared.cells; ++cell) {
      write_coefficients(across, segment * segment_cells + cell, shared.rows + cell * width);
    }
    arithmetic_->complete_basis(shared, huber);
  });

  const std::size_t bundles = divide_up(fibres, bundle_fibres);
  team_.for_each(
      segments_ * bundles, cell_cycles(rank_) * fibres * cells, [&](std::size_t chunk, std::size_t worker) {
        const std::size_t segment = chunk / bundles;
        const std::size_t first = chunk % bundles * bundle_fibres;
        Bundle bundle{.count = std::min(bundle_fibres, fibres - first)};
        for (std::size_t f = 0; f < bundle.count; ++f) {
          const Fibre whole = direction == along_bins ? dense.pair(first + f) : dense.bin(first + f).from(0);
          bundle.fibres[f] = advanced(whole, segment * segment_cells);
          bundle.systems[f] = fibre_system(first + f, segment);
          write_coefficients(direction, first + f, bundle.coefficients[f].data());
        }
        arithmetic_->form_dense(bundle, basis(segment, cells), huber, bundle_scratch_[worker]);
      });
}

Basis Sweeper::basis(std::size_t segment, std::size_t cells) {
  const std::size_t width = padded_width(rank_);
  float* start = &bases_[segment * basis_size(width)];
  return {.cells = std::min(segment_cells, cells - segment * segment_cells),
          .rows = start,
          .tiles = start + segment_cells * width,
          .gram = start + 2 * segment_cells * width};
}

void Sweeper::write_coefficients(Direction direction, std::size_t fibre, float* coefficients) const {
  const std::size_t width = padded_width(rank_);
  if (direction == along_pairs) {
    std::copy_n(factors_[time_mode].row(fibre), width, coefficients);
    return;
  }
  const Pair pair = window_.dense().pairs()[fibre];
  const float* origin = factors_[origin_mode].row(pair.origin);
  std::transform(origin, origin + width, factors_[destination_mode].row(pair.destination), coefficients,
                 std::multiplies());
}

float* Sweeper::fibre_system(std::size_t fibre, std::size_t segment) {
  return &fibre_systems_[(fibre * segments_ + segment) * system_stride(rank_)];
}

void Sweeper::plan_chunks(Mode mode) {
  chunks_.clear();
  chunk_cycles_.clear();
  first_chunks_.assign(1, 0);
  const auto cut = [&](Chunk whole, std::size_t limit, double cycles_each) {
    const std::size_t size = whole.end - whole.begin;
    const std::size_t count = divide_up(size, limit);
    for (std::size_t c = 0; c < count; ++c) {
      const Chunk chunk{whole.row, whole.is_dense, whole.begin + size * c / count,
                        whole.begin + size * (c + 1) / count};
      chunks_.push_back(chunk);
      chunk_cycles_.push_back(system_cycles(rank_) + cycles_each * (chunk.end - chunk.begin));
    }
  };
  const std::vector<Pair>& pairs = window_.dense().pairs();
  const auto node_at = [&](std::size_t p) {
    return mode == origin_mode ? pairs[p].origin : pairs[window_.dense().destination_order()[p]].destination;
  };
  std::size_t end_pair = 0;
  for (std::uint32_t row = 0; const SparseRow& listed : window_.rows(mode)) {
    cut({row, false, 0, listed.size()}, chunk_entries, entry_cycles(rank_));
    const std::size_t first_pair = end_pair;
    while (mode != time_mode && end_pair < pairs.size() && node_at(end_pair) == row) ++end_pair;
    cut({row, true, first_pair * segments_, end_pair * segments_}, chunk_pair_systems,
        system_cycles(rank_) / 2);
    first_chunks_.push_back(chunks_.size());
    ++row;
  }
}

double Sweeper::form_chunks(Mode mode, float huber) {
  plan_chunks(mode);
  make_room(chunk_systems_, chunks_.size() * system_stride(rank_));
  return loops_[mode].run(chunk_cycles_, [&](std::size_t chunk, std::size_t) {
    float* system = &chunk_systems_[chunk * system_stride(rank_)];
    if (chunks_[chunk].is_dense) {
      fold_pairs(mode, chunks_[chunk], system);
    } else {
      form_listed(mode, chunks_[chunk], huber, system);
    }
  });
}

void Sweeper::form_listed(Mode mode, const Chunk& chunk, float huber, float* system) const {
  const SparseRow& listed = window_.rows(mode)[chunk.row];
  const EntryRun run{.count = chunk.end - chunk.begin,
                     .first = &listed.first()[chunk.begin],
                     .second = &listed.second()[chunk.begin],
                     .values = &listed.values()[chunk.begin],
                     .weights = listed.has_weights() ? &listed.weights()[chunk.begin] : nullptr,
                     .first_factor = factors_[mode == origin_mode ? destination_mode : origin_mode].row(0),
                     .second_factor = factors_[mode == time_mode ? destination_mode : time_mode].row(0),
                     .second_base = mode == time_mode ? 0 : window_.oldest_stamp(),
                     .own_row = factors_[mode].row(chunk.row)};
  arithmetic_->form_listed(run, huber, system);
}

void Sweeper::fold_pairs(Mode mode, const Chunk& chunk, float* system) {
  const DenseBlock& dense = window_.dense();
  std::array<PairSystem, chunk_pair_systems> shares;
  for (std::size_t s = chunk.begin; s < chunk.end; ++s) {
    const std::size_t p = mode == origin_mode ? s / segments_ : dense.destination_order()[s / segments_];
    const float* other = mode == origin_mode ? factors_[destination_mode].row(dense.pairs()[p].destination)
                                             : factors_[origin_mode].row(dense.pairs()[p].origin);
    shares[s - chunk.begin] = {fibre_system(p, s % segments_), other};
  }
  arithmetic_->fold_pairs(std::span(shares).first(chunk.end - chunk.begin), system);
}

void Sweeper::solve(Mode mode, const Penalty& penalty) {
  const std::size_t rows = factors_[mode].rows();
  const std::size_t spans = divide_up(rows, 2 * group_systems);  // each holds an even group and an odd one
  const std::size_t group_size = system_stride(rank_) * group_systems;
  const bool coupled = penalty.smoothness > 0;
  // Factorisations are kept only if a later round needs them.
  const bool kept = coupled && penalty.rounds > 1;
  make_room(groups_, (kept ? 2 * spans : team_.size()) * group_size);
  const auto solve_group = [&](std::size_t index, std::size_t round, std::size_t worker) {
    const std::size_t first_row = index / 2 * 2 * group_systems + index % 2;
    const Group group{.first_row = first_row,
                      .count = std::min(group_systems, divide_up(rows - first_row, 2)),
                      .systems = &groups_[(kept ? index : worker) * group_size]};
    if (round == 0) factorise(mode, group, penalty, worker);
    substitute(factors_[mode], group, penalty.smoothness);
  };
  const double cycles = system_cycles(rank_) * rows;
  if (!coupled) {
    team_.for_each(2 * spans, 4 * cycles,
                   [&](std::size_t index, std::size_t worker) { solve_group(index, 0, worker); });
    return;
  }
  for (std::size_t half = 0; half < 2 * penalty.rounds; ++half) {
    team_.for_each(spans, half < 2 ? 2 * cycles : cycles / 4, [&](std::size_t span, std::size_t worker) {
      solve_group(2 * span + half % 2, half / 2, worker);
    });
  }
}

void Sweeper::factorise(Mode mode, const Group& group, const Penalty& penalty, std::size_t worker) {
  const std::size_t stride = system_stride(rank_);
  const std::size_t last_row = factors_[mode].rows() - 1;
  float* totals = &totals_[worker * group_systems * stride];
  std::fill_n(totals, group_systems * stride, 0.0F);
  std::array<float, group_systems> ridges{};
  for (std::size_t lane = 0; lane < group.count; ++lane) {
    const std::size_t row = group.first_row + 2 * lane;
    float* total = totals + lane * stride;
    arithmetic_->add_systems(chunk_systems_.data() + first_chunks_[row] * stride,
                             first_chunks_[row + 1] - first_chunks_[row], total);
    if (mode == time_mode && segments_ > 0) arithmetic_->add_systems(fibre_system(row, 0), segments_, total);
    ridges[lane] = penalty.ridge + penalty.smoothness * ((row > 0 ? 1 : 0) + (row < last_row ? 1 : 0));
  }
  arithmetic_->factorise(totals, ridges, group.systems);
}

void Sweeper::substitute(Factor& factor, const Group& group, float smoothness) const {
  alignas(line_bytes) std::array<float, max_rank * group_systems> solutions;
  std::fill_n(solutions.begin(), rank_ * group_systems, 0.0F);
  const std::size_t rows = factor.rows();
  for (std::size_t lane = 0; smoothness > 0 && lane < group.count; ++lane) {
    const std::size_t row = group.first_row + 2 * lane;
    // Before row 0 the index wraps round, and so is outside the factor too.
    for (const std::size_t neighbour : {row - 1, row + 1}) {
      if (neighbour >= rows) continue;
      const float* pull = factor.row(neighbour);
      for (std::size_t r = 0; r < rank_; ++r) solutions[r * group_systems + lane] += smoothness * pull[r];
    }
  }
  arithmetic_->substitute(group.systems, solutions.data());
  for (std::size_t lane = 0; lane < group.count; ++lane) {
    float* row = factor.row(group.first_row + 2 * lane);
    for (std::size_t r = 0; r < rank_; ++r) row[r] = solutions[r * group_systems + lane];
  }
}

}  // namespace lacuna::kernels::cpu
