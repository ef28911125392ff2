#include "cli/filled_writer.hpp"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

namespace lacuna::cli {
namespace {

constexpr std::size_t rows_per_batch = 50'000;

// A measured value keeps every digit; an estimate has no more than six worth writing.
void append_values(std::string& text, const completion::FilledCell& cell) {
  constexpr int estimate_digits = 6;
  std::array<char, 96>
      letters;  // NOLINT(cppcoreguidelines-pro-type-member-init): only what is written is read
  char* next = letters.data();
  const auto put = [&](std::string_view more) { next = std::ranges::copy(more, next).out; };
  const auto put_estimate = [&](std::string_view before, double value) {
    put(before);
    next = std::to_chars(next, letters.end(), value, std::chars_format::general, estimate_digits).ptr;
  };
  if (cell.estimated) {
    put_estimate(",", cell.value);
    put_estimate(",1,", cell.low);
    put_estimate(",", cell.high);
  } else {
    // Counts of bytes and packets are whole, and those are written several times as fast.
    constexpr double largest_plain = 1e15;
    const bool is_whole = cell.value < largest_plain &&
                          static_cast<double>(static_cast<std::int64_t>(cell.value)) == cell.value;
    next = is_whole ? fmt::format_to(next, FMT_COMPILE(",{}"), static_cast<std::int64_t>(cell.value))
                    : fmt::format_to(next, FMT_COMPILE(",{}"), cell.value);
    const std::string_view value(letters.data(), next);
    put(",0");
    put(value);
    put(value);
  }
  text.append(letters.data(), next - letters.data());
}

}  // namespace

FilledWriter::FilledWriter(OutputFile& file, BinGrid grid, bool with_measure, Workers workers)
    : file_(file), grid_(grid), with_measure_(with_measure), workers_(std::move(workers)) {
  file_.write(
      fmt::format("time,origin,destination,value,estimated,low,high{}\n", with_measure ? ",measure" : ""));
}

void FilledWriter::add(const completion::FilledMatrix& matrix) {
  rows_.begin_bin(format_time(grid_.start_of(matrix.bin)), matrix.nodes);
  const std::string ending = with_measure_ ? fmt::format(",{}\n", name_of(matrix.measure)) : "\n";
  const std::size_t first_piece = filling_.used;
  filling_.used += (matrix.cells.size() + pairs_per_group - 1) / pairs_per_group;
  filling_.pieces.resize(std::max(filling_.pieces.size(), filling_.used));
  workers_.for_groups(matrix.cells.size(), pairs_per_group, [&](std::size_t first, std::size_t end) {
    // Neighbouring strings share a cache line, so each is filled elsewhere.
    std::string& piece = filling_.pieces[first_piece + first / pairs_per_group];
    std::string text = std::move(piece);
    text.clear();
    std::size_t estimated = 0;
    for (const completion::FilledCell& cell : matrix.cells.subspan(first, end - first)) {
      rows_.begin_row(text, cell.pair);
      append_values(text, cell);
      text += ending;
      estimated += cell.estimated ? 1 : 0;
    }
    piece = std::move(text);
    estimates_ += estimated;
  });
  values_ += matrix.cells.size();
  filling_.rows += matrix.cells.size();
  if (filling_.rows >= rows_per_batch) hand_over();
}

void FilledWriter::finish() {
  hand_over();
  written_.get();
}

void FilledWriter::hand_over() {
  if (written_.valid()) written_.get();
  std::swap(filling_, writing_);
  filling_.used = filling_.rows = 0;
  written_ = std::async(std::launch::async, [this] {
    for (const std::string& piece : std::span(writing_.pieces).first(writing_.used)) file_.write(piece);
  });
}

}  // namespace lacuna::cli
