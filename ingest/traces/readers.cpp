#include "ingest/traces/readers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include "core/error.hpp"
#include "ingest/text/header.hpp"
#include "ingest/text/json_reader.hpp"

namespace lacuna::ingest {
namespace {

// Far above any traffic, and low enough that sums of such values still fit in a float.
constexpr double largest_value = 1e30;
// Far above any count of probes or requests, and low enough that sums of such counts stay exact.
constexpr double most_samples = 1e12;

bool is_missing(std::string_view field, const TraceOptions& options) {
  return field.empty() || std::ranges::find(options.missing, field) != options.missing.end();
}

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
    const std::size_t count = rows.rows.size();
    rows.rows.clear();
    throw InputError(input.name(), fmt::format("out of memory after {} values", count));
  }
}

std::optional<double> read_value(std::string_view field, Measure measure, text::NumberParser& numbers,
                                 const TraceOptions& options) {
  field = text::trim(field);
  if (is_missing(field, options)) return std::nullopt;
  const auto refuse = [&](std::string_view fault) {
    return Error(fmt::format("the {0} {1} is {2}; if it stands for a missing one, say so with --missing={1}",
                             measure->kind == MeasureKind::traffic ? "value" : measure->name,
                             text::quote(field), fault));
  };
  const bool is_ratio = measure->kind == MeasureKind::ratio;
  const bool is_percentage = is_ratio && field.ends_with('%');
  std::optional<double> value =
      numbers.parse(is_percentage ? text::trim(field.substr(0, field.size() - 1)) : field);
  if (!value) throw refuse("not a finite number");
  if (is_percentage) *value /= 100;
  if (*value < 0) throw refuse("negative");
  if (is_ratio && *value > measure->most) {
    throw Error(fmt::format("the {} {} is not a share from 0 to 1; divide percentages by 100", measure->name,
                            text::quote(field)));
  }
  if (*value > largest_value) throw refuse(fmt::format("above the limit of {}", largest_value));
  return *value + 0.0;  // turns -0 into 0
}

std::optional<double> read_samples(std::string_view field, text::NumberParser& numbers,
                                   const TraceOptions& options) {
  field = text::trim(field);
  if (is_missing(field, options)) return std::nullopt;
  const std::optional<double> samples = numbers.parse(field);
  if (samples == 0 || (samples >= 1 && samples <= most_samples)) return samples;
  throw Error(fmt::format("samples is {}, not 0 or a number from 1 to the limit of {}", text::quote(field),
                          most_samples));
}

}  // namespace lacuna::ingest
