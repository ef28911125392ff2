#include "bench/problem.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <random>
#include <stdexcept>
#include <string>

#include "kernels/checks.hpp"

namespace lacuna::bench {
namespace {

static_assert(std::endian::native == std::endian::little && sizeof(kernels::Entry) == 16);

[[noreturn]] void fail(const std::filesystem::path& file, const std::string& cause) {
  throw std::runtime_error(file.string() + ": " + cause);
}

template <typename Record>
std::vector<Record> read_records(const std::filesystem::path& file) {
  std::error_code error;
  const std::uintmax_t bytes = std::filesystem::file_size(file, error);
  if (error) fail(file, error.message());
  if (bytes % sizeof(Record) != 0) {
    fail(file, "its size is not a multiple of " + std::to_string(sizeof(Record)) + " bytes");
  }
  std::vector<Record> records(bytes / sizeof(Record));
  std::ifstream stream(file, std::ios::binary);
  if (!stream.read(reinterpret_cast<char*>(records.data()), static_cast<std::streamsize>(bytes))) {
    fail(file, "it cannot be read");
  }
  return records;
}

std::vector<kernels::Entry> read_entries(const std::filesystem::path& file, kernels::Shape shape) {
  std::vector<kernels::Entry> entries = read_records<kernels::Entry>(file);
  try {
    kernels::check_load(shape, entries, {});
  } catch (const std::invalid_argument& error) {
    fail(file, error.what());
  }
  return entries;
}

void read_start(const std::filesystem::path& file, Problem& problem) {
  constexpr std::size_t header_words = 4;
  const std::vector<std::uint32_t> words = read_records<std::uint32_t>(file);
  if (words.size() < header_words) fail(file, "its header is cut short");
  problem.shape = {words[0], words[1], words[2]};
  const std::size_t rank = problem.start.rank = words[3];
  if (rank < 1 || rank > kernels::max_rank)
    fail(file, "its rank is not from 1 to " + std::to_string(kernels::max_rank));
  if (words.size() != header_words + (std::size_t{words[0]} + words[1] + words[2]) * rank) {
    fail(file, "its size does not match its header");
  }
  std::size_t next = header_words;
  const auto take = [&](std::size_t rows) {
    std::vector<float> factor(rows * rank);
    for (float& value : factor) value = std::bit_cast<float>(words[next++]);
    return factor;
  };
  problem.start = {rank, take(words[0]), take(words[1]), take(words[2])};
}

}  // namespace

Problem read_problem(const std::filesystem::path& file) {
  Problem problem;
  read_start(file.string() + ".start", problem);
  problem.training = read_entries(file, problem.shape);
  problem.held_out = read_entries(file.string() + ".test", problem.shape);
  return problem;
}

kernels::Factors random_factors(kernels::Shape shape, std::size_t rank) {
  std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed): runs must be comparable
  std::normal_distribution<float> normal(0, 0.3F);
  const auto draw = [&](std::size_t rows) {
    std::vector<float> factor(rows * rank);
    for (float& value : factor) value = normal(random);
    return factor;
  };
  return {rank, draw(shape.origins), draw(shape.destinations), draw(shape.bins)};
}

double root_mean_square_error(const kernels::Factors& factors, std::span<const kernels::Entry> entries) {
  const std::size_t rank = factors.rank;
  double squares = 0;
  for (const auto& [origin, destination, bin, value] : entries) {
    double error = value;
    for (std::size_t r = 0; r < rank; ++r) {
      error -= factors.origin[origin * rank + r] * factors.destination[destination * rank + r] *
               factors.time[bin * rank + r];
    }
    squares += error * error;
  }
  return entries.empty() ? 0 : std::sqrt(squares / static_cast<double>(entries.size()));
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.empty() ? 0 : (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

Measurement measure(const Problem& problem, const kernels::SolverOptions& solver_options,
                    const kernels::SweepOptions& sweep_options, std::size_t sweeps) {
  using Clock = std::chrono::steady_clock;
  const auto ms_since = [](Clock::time_point start) {
    return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
  };
  const std::size_t rank = solver_options.rank;
  const kernels::Factors start =
      rank == problem.start.rank ? problem.start : random_factors(problem.shape, rank);
  const std::unique_ptr<kernels::Solver> solver = kernels::make_solver(solver_options);

  Measurement measurement;
  const Clock::time_point setup_start = Clock::now();
  solver->load(problem.shape, problem.training, {});
  solver->set_factors(start);
  measurement.setup_ms = ms_since(setup_start);

  std::vector<double> sweep_ms;
  while (sweep_ms.size() < sweeps) {
    const Clock::time_point sweep_start = Clock::now();
    measurement.last_sweep = solver->sweep(sweep_options);
    sweep_ms.push_back(ms_since(sweep_start));
  }
  measurement.ms_per_sweep = median(sweep_ms);
  measurement.held_out_rmse = root_mean_square_error(solver->factors(), problem.held_out);
  measurement.peak_bytes = solver->peak_bytes();
  return measurement;
}

}  // namespace lacuna::bench
