// Low-rank completion of a sparse three-way tensor whose third mode, time, slides.
//
// The model is x(i, j, t) ≈ Σᵣ A(i, r) · B(j, r) · C(t, r). One ALS sweep updates A, then B, then C. For each
// row a of the factor being updated it solves, over that row's entries,
//
//     (G + guard · diag(G) + ridge · I) a = Σ w·x·h,    G = Σ w·h·hᵀ,
//
// where h is the element-wise product of the other two factors' rows. reference/ is the definition in
// float64; cpu/ and cuda/ give its answers to within rounding.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace lacuna::kernels {

inline constexpr std::size_t max_rank = 64;

// Keeps a system positive definite when its sums were formed in low precision.
inline constexpr float diagonal_guard = 1e-3F;

enum class Backend : std::uint8_t { cpu, cuda };
// A sweep of `tucker` or `sgd` is one epoch of gradient descent on the same cost; see descent/.
enum class Method : std::uint8_t { als, tucker, sgd };

struct Shape {
  std::uint32_t origins = 0;
  std::uint32_t destinations = 0;
  std::uint32_t bins = 0;

  bool operator==(const Shape&) const = default;
};

// Values should be scaled to about 1: a back end may keep them, and multiply factors, in half precision.
// Bins count from the oldest one held. There are no default values, so that a long list need not be zeroed
// first.
struct Entry {
  std::uint32_t origin;
  std::uint32_t destination;
  std::uint32_t bin;
  float value;
};

// An entry of one bin. Weights lie in (0, 1].
struct SlabEntry {
  std::uint32_t origin = 0;
  std::uint32_t destination = 0;
  float value = 0;
  float weight = 1;
};

// A, B and C by rows, each row `rank` long.
struct Factors {
  std::size_t rank = 0;
  std::vector<float> origin;
  std::vector<float> destination;
  std::vector<float> time;
  // Pairs that have a row of their own in place of A(i) ∘ B(j), as ascending pair_key()s, and those rows.
  // Method::sgd alone reads and writes them.
  std::vector<std::uint64_t> pair_keys;
  std::vector<float> pair;

  // What multiplies each component of C(t) in the model of one pair.
  struct PairLoadings {
    float operator[](std::size_t r) const { return own != nullptr ? own[r] : origin[r] * destination[r]; }

    const float* own;  // or null
    const float* origin;
    const float* destination;
  };
  PairLoadings loadings(std::uint32_t origin_row, std::uint32_t destination_row) const {
    return {pair_keys.empty() ? nullptr : own_row(origin_row, destination_row),
            origin.data() + origin_row * rank, destination.data() + destination_row * rank};
  }
  float loading(std::uint32_t origin_row, std::uint32_t destination_row, std::size_t component) const {
    return loadings(origin_row, destination_row)[component];
  }
  const float* own_row(std::uint32_t origin_row, std::uint32_t destination_row) const;  // or null
};

constexpr std::uint64_t pair_key(std::uint32_t origin, std::uint32_t destination) {
  return std::uint64_t{origin} << 32 | destination;
}

struct SweepOptions {
  float ridge = 0.1F;       // on the rows of A and B
  float time_ridge = 0.1F;  // on the rows of C
  // Adds smoothness · Σ‖C(t) − C(t − 1)‖² to the cost. Even bins are solved with their neighbours held
  // fixed, then odd bins; this is done `smoothing_rounds` times on the same normal equations.
  float smoothness = 0;
  std::uint32_t smoothing_rounds = 1;
  // Huber's threshold. Before each of the three updates, an entry's weight is multiplied by
  // min(1, huber / |residual|), with the residual under the factors as they then stand.
  float huber = std::numeric_limits<float>::infinity();

  bool operator==(const SweepOptions&) const = default;
};

struct SweepReport {
  double seconds = 0;    // wall time, until the factors are final
  double imbalance = 1;  // the hottest part's cost over the mean, in the worst pass
  // The same ratio of the parts' measured times; 0 unless Tuning::time_parts is set.
  double measured_imbalance = 0;
  std::size_t dense_entries = 0;  // that the GPU held in its dense layout
};

// The GPU is absent, full or has failed. The solver that threw it is of no further use.
class DeviceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class ResidentWindow;

// Holds a tensor and its factors. The same calls give the same bits on one back end. A caller's mistake (an
// index outside the shape, a value that is not finite, factors of the wrong size) throws
// std::invalid_argument and changes nothing. One thread at a time, but any thread, may use a solver.
class Solver {
 public:
  virtual ~Solver() = default;

  // Replaces the tensor, and sets the factors to zero. Entries come in any order, each cell at most once.
  // `weights` is empty, for all 1, or as long as `entries`.
  virtual void load(Shape shape, std::span<const Entry> entries, std::span<const float> weights) = 0;

  // Adds a bin after the newest. Its row of C begins as a copy of the one before, or as zero. The entries
  // of a slab are ascending by origin, then destination.
  virtual void append(std::span<const SlabEntry> slab) = 0;
  virtual void replace(std::uint32_t bin, std::span<const SlabEntry> slab) = 0;
  virtual void evict(std::uint32_t oldest_bins) = 0;

  // Adds rows of zeros to A and B. Neither count may fall.
  virtual void grow(std::uint32_t origins, std::uint32_t destinations) = 0;

  virtual void set_factors(const Factors& factors) = 0;
  virtual Factors factors() const = 0;

  // Rows with no entries and singular systems give finite results.
  virtual SweepReport sweep(const SweepOptions& options) = 0;

  virtual Shape shape() const = 0;
  virtual std::size_t entry_count() const = 0;

  // The most memory that the solver has held at once; for CUDA, on the device.
  virtual std::size_t peak_bytes() const = 0;

  // Null unless the solver can make its entries from measurements that it keeps. It lasts as long as the
  // solver.
  virtual ResidentWindow* resident_window() { return nullptr; }
};

enum class Balancing : std::uint8_t { heat, equal_entries, row_per_block };
// The last two are for every pair that has an entry when the layout is chosen, unless entries have weights.
// `fibres` is the dense layout as small tensors take it.
enum class Storage : std::uint8_t { by_density, sparse, dense, fibres };

namespace cuda {
class Device;
struct SparsePass;
}  // namespace cuda

// Switches of the CUDA back end, with which benchmarks and tests turn one technique off. None changes an
// answer by more than rounding, and the defaults are the fastest.
struct Tuning {
  Storage storage = Storage::by_density;
  Balancing balancing = Balancing::heat;
  bool shared_cache = true;  // factor rows in shared memory
  bool bank_order = true;    // entries ordered so that their rows lie in different banks
  bool wgmma = true;         // Hopper's instructions for the dense products
                             // Takes the place of the kernel for sparse storage; cuda/ablations/ has two.
  void (*sparse_kernel)(const cuda::Device&, const cuda::SparsePass&) = nullptr;
  bool time_parts = false;
};

struct SolverOptions {
  Backend backend = Backend::cpu;
  Method method = Method::als;
  std::size_t rank = 8;     // 1 to max_rank
  std::size_t threads = 0;  // for the CPU; 0 takes every core
  Tuning tuning;
};

// A solver that holds an empty tensor. Throws DeviceError if the back end cannot be used.
std::unique_ptr<Solver> make_solver(const SolverOptions& options);

struct GpuStatus {
  bool usable = false;
  std::string description;  // the card's name, or why there is none to use
};

GpuStatus probe_gpu();

// The first use of a usable card takes a good part of a second. This spends that time now, and reports no
// failure.
void start_gpu();

}  // namespace lacuna::kernels
