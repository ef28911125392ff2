#include "pipeline/state/packing.hpp"

#include <zstd.h>
#include <cereal/archives/portable_binary.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <memory>
#include <sstream>
#include <utility>

#include "pipeline/state/bounded_input.hpp"
#include "pipeline/state/columns.hpp"
#include "pipeline/state/database.hpp"
#include "pipeline/state/stored_measure.hpp"

namespace lacuna::pipeline {
namespace {

using Writer = cereal::PortableBinaryOutputArchive;

// Far above any real bin; it keeps a false header from exhausting memory.
constexpr std::size_t max_unpacked_bytes = std::size_t{4} << 30U;

constexpr std::uint8_t lower_bound_flag = 1;
constexpr std::uint8_t rescaled_flag = 2;

// Reads lists element by element, so that a false count meets the end of the data and not the allocator.
class Reader {
 public:
  explicit Reader(std::string_view packed) : bytes_(decompress(packed)), archive_(bytes_) {
    bool is_little_endian = false;
    archive_(is_little_endian);
    if (!is_little_endian) throw cereal::Exception("it has another byte order");
  }

  template <class... Values>
  void operator()(Values&... values) {
    archive_(values...);
  }

  bool is_done() const { return archive_.bytes_left() == 0; }

  std::size_t count() {
    std::uint64_t count = 0;
    archive_(cereal::make_size_tag(count));
    return count;
  }

  std::string text() {
    std::string result(count(), '\0');
    archive_(cereal::binary_data(result.data(), result.size()));
    return result;
  }

  template <class Element, class Read>
  void list(std::vector<Element>& elements, const Read& read) {
    for (std::size_t left = count(); left > 0; --left) read(elements.emplace_back());
  }

  NodeNames names() {
    auto names = std::make_shared<std::vector<std::string>>();
    list(*names, [&](std::string& name) { name = text(); });
    return names;
  }

 private:
  std::string bytes_;
  BoundedInput archive_;
};

template <class Element, class Write>
void write_list(Writer& writer, const std::vector<Element>& elements, const Write& write) {
  writer(std::uint64_t{elements.size()});
  for (const Element& element : elements) write(element);
}

template <class Write>
std::string packed_with(const Write& write) {
  std::ostringstream stream;
  Writer writer(stream, Writer::Options::LittleEndian());
  write(writer);
  return compress(stream.view());
}

template <class Read>
auto unpacked_with(std::string_view packed, const Read& read) {
  try {
    Reader reader(packed);
    return read(reader);
  } catch (const cereal::Exception& error) {
    throw DamageError(error.what());
  }
}

void require(bool condition, const char* cause) {
  if (!condition) throw DamageError(cause);
}

std::uint8_t flags_of(const Cell& cell) {
  return (cell.lower_bound ? lower_bound_flag : 0) | (cell.rescaled ? rescaled_flag : 0);
}

// Sets the flags of the last cell, and checks it.
void finish_cell(Matrix& matrix, std::uint32_t flags, std::size_t nodes) {
  const auto is_end = [&](NodeId node) {
    return index_of(node) < nodes || (node == any_node && matrix.measure->totals == Totals::sum);
  };
  Cell& cell = matrix.cells.back();
  cell.lower_bound = (flags & lower_bound_flag) != 0;
  cell.rescaled = (flags & rescaled_flag) != 0;
  require(is_end(cell.pair.origin) && is_end(cell.pair.destination), "a cell has no node");
  require(std::isfinite(cell.value) && cell.value >= 0 && std::isfinite(cell.quantum),
          "a cell holds no rate");
  require(&cell == matrix.cells.data() || (&cell - 1)->pair < cell.pair, "a bin's cells are out of order");
}

void read_matrix(Reader& reader, std::size_t nodes, Matrix& matrix) {
  reader(matrix.measure);
  reader.list(matrix.cells, [&](Cell& cell) {
    std::uint8_t flags = 0;
    reader(cell.pair.origin, cell.pair.destination, cell.value, cell.quantum, flags);
    finish_cell(matrix, flags, nodes);
  });
}

// After the pair's two columns come these.
enum CellColumn : std::uint8_t {
  value_high = pair_columns,
  value_low,
  cell_quantum,
  cell_flags,
  cell_column_count
};

// Columns have a fixed cost, which fewer cells than this do not make up for.
constexpr std::size_t least_column_cells = 200;

std::string pack_cells(std::span<const Cell> cells) {
  std::vector columns(cell_column_count, Column(cells.size()));
  for (std::size_t at = 0; at < cells.size(); ++at) {
    put_pair(columns, at, cells[at].pair, at > 0 ? cells[at - 1].pair : Pair{});
    const auto bits = std::bit_cast<std::uint64_t>(cells[at].value);
    columns[value_high][at] = bits >> 32U;
    columns[value_low][at] = bits & UINT32_MAX;
    columns[cell_quantum][at] = std::bit_cast<std::uint32_t>(cells[at].quantum);
    columns[cell_flags][at] = flags_of(cells[at]);
  }
  return pack_columns(columns);
}

void unpack_cells(std::string_view frame, std::size_t nodes, Matrix& matrix) {
  const std::vector<Column> columns = unpack_columns(frame, cell_column_count);
  matrix.cells.reserve(columns.front().size());
  for (std::size_t at = 0; at < columns.front().size(); ++at) {
    matrix.cells.push_back(
        {pair_at(columns, at, at > 0 ? matrix.cells.back().pair : Pair{}),
         std::bit_cast<double>(std::uint64_t{columns[value_high][at]} << 32U | columns[value_low][at]),
         std::bit_cast<float>(columns[cell_quantum][at])});
    finish_cell(matrix, columns[cell_flags][at], nodes);
  }
}

std::string_view take_frame(std::string_view& frames) {
  const std::size_t size = ZSTD_findFrameCompressedSize(frames.data(), frames.size());
  require(ZSTD_isError(size) == 0, "a stored value is not a zstd frame");
  return std::exchange(frames, frames.substr(size)).substr(0, size);
}

// The first release knew only these kinds, and its readers refuse a list with others.
bool is_of_first_release(const Talker& talker) {
  return talker.kind <= TalkerKind::tcp_flags;
}

void write_talkers(Writer& writer, std::vector<Talker> talkers,
                   const std::function<bool(const Talker&)>& chosen) {
  std::erase_if(talkers, std::not_fn(chosen));
  write_list(writer, talkers, [&](const Talker& talker) {
    writer(talker.kind, talker.label, talker.bytes_per_second, talker.packets_per_second);
  });
}

void read_talkers(Reader& reader, std::vector<Talker>& talkers) {
  reader.list(talkers, [&](Talker& talker) {
    reader(talker.kind);
    require(talker.kind <= TalkerKind::input_interface, "a talker is of an unknown kind");
    talker.label = reader.text();
    reader(talker.bytes_per_second, talker.packets_per_second);
  });
}

// What follows the end of a bin of the first release, whose readers stop before it.
void write_additions(Writer& writer, const ClosedBin& bin) {
  for (const NodeTalkers& node : bin.talkers) {
    write_talkers(writer, node.talkers, std::not_fn(is_of_first_release));
    for (const bool first : {true, false}) {
      for (const Talker& talker : node.talkers) {
        if (is_of_first_release(talker) == first)
          writer(talker.origin, talker.origin_bytes_per_second, talker.origin_packets_per_second);
      }
    }
  }
  writer(bin.protection);
  write_list(writer, bin.addresses, [&](const AddressLoad& load) {
    writer(load.address, load.subnet, load.node, load.rates[0], load.rates[1], load.limits[0], load.limits[1],
           load.error);
    write_talkers(writer, load.talkers, [](const Talker&) { return true; });
  });
}

void read_additions(Reader& reader, ClosedBin& bin) {
  for (NodeTalkers& node : bin.talkers) {
    read_talkers(reader, node.talkers);
    for (Talker& talker : node.talkers) {
      talker.origin = reader.text();
      reader(talker.origin_bytes_per_second, talker.origin_packets_per_second);
    }
  }
  reader(bin.protection);
  reader.list(bin.addresses, [&](AddressLoad& load) {
    for (std::string* text : {&load.address, &load.subnet, &load.node}) *text = reader.text();
    reader(load.rates[0], load.rates[1], load.limits[0], load.limits[1], load.error);
    for (const double number :
         {load.rates[0], load.rates[1], load.limits[0], load.limits[1], double{load.error}})
      require(std::isfinite(number) && number >= 0, "an address has no rate");
    require(!load.address.empty(), "a load has no address");
    read_talkers(reader, load.talkers);
  });
}

}  // namespace

std::string compress(std::string_view bytes, std::size_t run_bytes) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_CCtx_reset(context.get(), ZSTD_reset_session_only);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  // In runs of small numbers, a short match takes more bits than the numbers would.
  constexpr int long_match = 7;
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_minMatch, run_bytes < bytes.size() ? long_match : 0);
  ZSTD_CCtx_setPledgedSrcSize(context.get(), bytes.size());
  run_bytes = std::max<std::size_t>(std::min(run_bytes, bytes.size()), 1);
  std::string frame(
      ((std::max<std::size_t>(bytes.size(), 1) - 1) / run_bytes + 1) * ZSTD_compressBound(run_bytes), '\0');
  ZSTD_outBuffer output{frame.data(), frame.size(), 0};
  for (bool is_last = false; !is_last; bytes.remove_prefix(std::min(run_bytes, bytes.size()))) {
    is_last = bytes.size() <= run_bytes;
    const std::string_view run = bytes.substr(0, run_bytes);
    ZSTD_inBuffer input{run.data(), run.size(), 0};
    const std::size_t left =
        ZSTD_compressStream2(context.get(), &output, &input, is_last ? ZSTD_e_end : ZSTD_e_flush);
    if (left != 0) throw StorageError(ZSTD_getErrorName(left));
  }
  return frame.substr(0, output.pos);
}

std::string decompress(std::string_view frame) {
  const auto size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  // No block of zstd, which holds up to 128 KiB, is shorter than four bytes.
  require(size <= max_unpacked_bytes && size <= frame.size() << 15U, "a stored value is not a zstd frame");
  std::string bytes(size, '\0');
  const std::size_t result = ZSTD_decompress(bytes.data(), bytes.size(), frame.data(), frame.size());
  require(ZSTD_isError(result) == 0, ZSTD_getErrorName(result));
  return bytes;
}

std::string pack(const ClosedBin& bin) {
  return packed_with([&](Writer& writer) {
    writer(bin.index, *bin.nodes);
    write_list(writer, bin.matrices, [&](const Matrix& matrix) {
      writer(matrix.measure);
      write_list(writer, matrix.cells, [&](const Cell& cell) {
        writer(cell.pair.origin, cell.pair.destination, cell.value, cell.quantum, flags_of(cell));
      });
    });
    write_list(writer, bin.exporters,
               [&](const ExporterDelivery& delivery) { writer(delivery.exporter, delivery.share); });
    write_list(writer, bin.talkers, [&](const NodeTalkers& node) {
      writer(node.destination);
      write_talkers(writer, node.talkers, is_of_first_release);
    });
    if (!bin.talkers.empty() || bin.protection != 0) write_additions(writer, bin);
  });
}

ClosedBin unpack_bin(std::string_view packed) {
  return unpacked_with(packed, [](Reader& reader) {
    ClosedBin bin;
    reader(bin.index);
    bin.nodes = reader.names();
    reader.list(bin.matrices, [&](Matrix& matrix) { read_matrix(reader, bin.nodes->size(), matrix); });
    reader.list(bin.exporters, [&](ExporterDelivery& delivery) {
      delivery.exporter = reader.text();
      reader(delivery.share);
    });
    reader.list(bin.talkers, [&](NodeTalkers& node) {
      reader(node.destination);
      require(index_of(node.destination) < bin.nodes->size(), "talkers have no node");
      read_talkers(reader, node.talkers);
    });
    if (!reader.is_done()) read_additions(reader, bin);
    return bin;
  });
}

std::string pack_stored(const ClosedBin& bin) {
  const bool is_small = std::ranges::all_of(
      bin.matrices, [](const Matrix& matrix) { return matrix.cells.size() < least_column_cells; });
  ClosedBin head{bin.index, bin.nodes, {}, bin.exporters, bin.talkers, bin.protection, bin.addresses};
  // Learning again needs only their rates.
  for (AddressLoad& load : head.addresses) load.talkers.clear();
  for (const Matrix& matrix : bin.matrices)
    head.matrices.push_back(is_small ? matrix : Matrix{matrix.measure});
  std::string stored = pack(head);
  if (is_small) return stored;
  for (const Matrix& matrix : bin.matrices) stored += pack_cells(matrix.cells);
  return stored;
}

ClosedBin unpack_stored_bin(std::string_view stored) {
  ClosedBin bin = unpack_bin(take_frame(stored));
  if (stored.empty()) return bin;
  for (Matrix& matrix : bin.matrices) unpack_cells(take_frame(stored), bin.nodes->size(), matrix);
  return bin;
}

std::string pack(const NodeNames& names) {
  return packed_with([&](Writer& writer) { writer(*names); });
}

NodeNames unpack_names(std::string_view packed) {
  return unpacked_with(packed, [](Reader& reader) { return reader.names(); });
}

}  // namespace lacuna::pipeline
