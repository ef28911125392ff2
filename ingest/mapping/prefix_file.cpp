#include "ingest/mapping/prefix_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "core/csv.hpp"
#include "core/error.hpp"
#include "ingest/text/csv_reader.hpp"
#include "ingest/text/header.hpp"

namespace lacuna::mapping {
namespace {

using text::Fields;

constexpr std::size_t most_title_rows = 20;

struct PrefixColumns {
  std::size_t prefix = 0;
  std::size_t node = 0;
  std::size_t count = 0;
};

struct RuleOnLine {
  PrefixRule rule;
  std::size_t line = 0;
};

bool is_comment(Fields fields) {
  return fields.front().starts_with('#') && (fields.size() == 1 || !wire::parse_prefix(fields[1]));
}

// This accepts more than parse_prefix does, so that a mistyped first row is an error and not a title.
bool resembles_prefix(std::string_view field) {
  if (wire::parse_prefix(field)) return true;
  if (field.find_first_not_of("0123456789abcdefABCDEF.:/") != std::string_view::npos) return false;
  return std::ranges::count(field, '.') >= 3 || field.find("::") != std::string_view::npos ||
         (field.find('/') != std::string_view::npos && field.find_first_of(".:") != std::string_view::npos);
}

std::optional<PrefixColumns> columns_of_header(Fields fields) {
  const text::ColumnNames header(fields);
  const auto prefix = header.find_usual("prefix prefixes cidr ipprefix subnet network net route address ip");
  const auto node = header.find_usual("node nodename name site pop location customer label");
  if (!prefix || !node) return std::nullopt;
  return PrefixColumns{*prefix, *node, fields.size()};
}

PrefixColumns columns_of_row(Fields fields) {
  std::vector<std::size_t> filled;
  for (std::size_t column = 0; column < fields.size(); ++column) {
    if (!fields[column].empty()) filled.push_back(column);
  }
  if (filled.size() == 1) throw Error("a row needs a prefix and a node's name");
  if (filled.size() > 2) {
    throw Error("with more than two columns, a header must name the columns 'prefix' and 'node'");
  }
  const bool prefix_first = resembles_prefix(fields[filled[0]]);
  return {filled[prefix_first ? 0 : 1], filled[prefix_first ? 1 : 0], filled[1] + 1};
}

// Leaves the reader before the first row of data.
std::optional<PrefixColumns> find_columns(text::CsvReader& reader) {
  for (std::size_t titles = 0; reader.next();) {
    const Fields fields = reader.fields();
    if (!is_comment(fields) && std::ranges::any_of(fields, resembles_prefix)) {
      const PrefixColumns columns = columns_of_row(fields);
      reader.unread();
      return columns;
    }
    if (const auto columns = columns_of_header(fields); columns && fields.front() != "#") return columns;
    if (!is_comment(fields) && ++titles > most_title_rows)
      throw Error("no prefix has been found by this line");
  }
  return std::nullopt;
}

PrefixRule read_row(Fields fields, const PrefixColumns& columns, Rules& rules) {
  if (fields.size() > columns.count) {
    throw Error(fmt::format("the row has {} fields, not {}; put a name that holds the delimiter in quotes",
                            fields.size(), columns.count));
  }
  const auto field = [&](std::size_t column) { return column < fields.size() ? fields[column] : ""; };
  const auto prefix = wire::parse_prefix(text::trim(field(columns.prefix)));
  if (!prefix) {
    throw Error(fmt::format("{} is not a prefix, such as 192.0.2.0/24 or 2001:db8::/32",
                            text::quote(field(columns.prefix))));
  }
  return {*prefix, rules.node_named(without_formula_guard(text::trim(field(columns.node))))};
}

std::vector<RuleOnLine> read_rows(text::CsvReader& reader, Rules& rules) {
  std::vector<RuleOnLine> rows;
  const auto columns = find_columns(reader);
  reader.keep_delimiter();
  while (columns && reader.next()) {
    const Fields fields = text::without_empty_tail(reader.fields());
    if (is_comment(fields)) continue;
    // Files that were joined end to end repeat their header.
    if (!std::ranges::any_of(fields, resembles_prefix) && columns_of_header(fields)) continue;
    if (rows.size() == most_prefixes)
      throw Error(fmt::format("more than the limit of {} prefixes", most_prefixes));
    rows.push_back({read_row(fields, *columns, rules), reader.line()});
  }
  return rows;
}

}  // namespace

void read_prefix_file(text::File& input, Rules& rules) {
  text::CsvReader reader(input);
  std::vector<RuleOnLine> rows;
  try {
    rows = read_rows(reader, rules);
  } catch (const InputError&) {
    throw;
  } catch (const Error& error) {
    reader.fail(error.what());
  }
  if (rows.empty()) throw InputError(input.name(), "no prefixes were found");

  std::ranges::sort(rows, {}, [](const RuleOnLine& row) { return std::pair(row.rule.prefix, row.line); });
  const auto clash = std::ranges::adjacent_find(rows, [](const RuleOnLine& first, const RuleOnLine& second) {
    return first.rule.prefix == second.rule.prefix && first.rule.node != second.rule.node;
  });
  if (clash != rows.end()) {
    throw InputError(input.name(), std::next(clash)->line,
                     fmt::format("{} already belongs to {}, on line {}", to_string(clash->rule.prefix),
                                 text::quote(name_of(rules.nodes.names(), clash->rule.node)), clash->line));
  }
  for (const RuleOnLine& row : rows) rules.prefixes.push_back(row.rule);
}

}  // namespace lacuna::mapping
