#include "ingest/traces/readers.hpp"

#include <fmt/core.h>

#include <array>
#include <new>
#include <utility>

#include "core/error.hpp"
#include "ingest/text/header.hpp"
#include "ingest/text/json_reader.hpp"

namespace lacuna::ingest {
namespace {

void refuse_binary(const text::File& input, std::string_view head) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> known{{
      {"PK\x03\x04", "this is a zip archive or a workbook; unpack it, or save the sheet as CSV"},
      {"BZh9", "this is compressed with bzip2; decompress it first, or use gzip or zstd"},
      {"\xFD\x37zXZ", "this is compressed with xz; decompress it first, or use gzip or zstd"},
      {"PAR1", "this is a Parquet file; export it as CSV"},
  }};
  for (const auto& [magic, cause] : known) {
    if (head.starts_with(magic)) throw InputError(input.name(), cause);
  }
  if (head.substr(0, head.find('\n')).find('\0') != std::string_view::npos) {
    throw InputError(input.name(),
                     "this is in no format that Lacuna reads; if it is UTF-16 text with no byte-order mark, "
                     "say so with --encoding utf-16le");
  }
}

}  // namespace

void read_trace(text::File& input, const TraceContext& context, Rows& rows) {
  constexpr std::size_t head_bytes = 4096;
  input.decode_text(context.options.encoding);
  const std::string_view head = input.peek(head_bytes).substr(0, head_bytes);
  refuse_binary(input, head);
  rows.begin_input(input.name());
  try {
    if (text::trim(head).starts_with('<')) {
      read_totem_trace(input, context, rows);
    } else if (text::looks_like_json(head)) {
      read_json_trace(input, context, rows);
    } else {
      read_csv_trace(input, context, rows);
    }
  } catch (const std::bad_alloc&) {
    const std::size_t count = rows.taken_rows + rows.rows.size();
    rows.rows.clear();
    throw InputError(input.name(), fmt::format("out of memory after {} values", count));
  }
}

}  // namespace lacuna::ingest
