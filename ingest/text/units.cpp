#include "ingest/text/units.hpp"

#include <algorithm>
#include <span>

#include "ingest/text/header.hpp"

namespace lacuna::text {
namespace {

struct Spellings {
  std::string_view words;  // parted by spaces
  UnitScale scale;
};

constexpr Spellings whole_units[]{
    {"ns", {BaseUnit::milliseconds, 1e-6}},
    {"us \u00B5s \u03BCs", {BaseUnit::milliseconds, 1e-3}},
    {"ms msec", {BaseUnit::milliseconds}},
    {"s sec", {BaseUnit::milliseconds, 1e3}},
    {"min mins", {BaseUnit::milliseconds, 60e3}},
    {"%", {BaseUnit::percent}},
    {"k K", {BaseUnit::none, 1e3}},
    {"M Mil", {BaseUnit::none, 1e6}},
    {"G Bil", {BaseUnit::none, 1e9}},
    {"T Tri", {BaseUnit::none, 1e12}},
    {"mbps mbit/s", {BaseUnit::bits_a_second, 1e6}},
    {"mpps", {BaseUnit::packets_a_second, 1e6}},
    {"mp/s", {BaseUnit::packets_a_second, 1e-3}},
};
constexpr Spellings prefixed_units[]{
    {"b/s bps bit/s bits/s bit/sec bits/sec Bit/s", {BaseUnit::bits_a_second}},
    {"B/s Bps byte/s bytes/s Byte/s Bytes/s bytes/sec Bytes/sec", {BaseUnit::bits_a_second, 8}},
    {"p/s pps pkt/s pkts/s packets/s", {BaseUnit::packets_a_second}},
    {"B byte bytes Bytes", {BaseUnit::bytes}},
};
constexpr Spellings unit_prefixes[]{
    {"", {}},
    {"k K", {.factor = 1e3}},
    {"M", {.factor = 1e6}},
    {"G g", {.factor = 1e9}},
    {"T", {.factor = 1e12}},
    {"P", {.factor = 1e15}},
    {"Ki", {.factor = 0x1p10}},
    {"Mi", {.factor = 0x1p20}},
    {"Gi", {.factor = 0x1p30}},
    {"Ti", {.factor = 0x1p40}},
};

bool has_word(std::string_view words, std::string_view word) {
  for (std::size_t at = 0; at <= words.size();) {
    const std::string_view next = words.substr(at, words.find(' ', at) - at);
    if (next == word) return true;
    at += next.size() + 1;
  }
  return false;
}

std::optional<UnitScale> look_up_unit(std::span<const Spellings> table, std::string_view word) {
  const auto found =
      std::ranges::find_if(table, [&](const Spellings& row) { return has_word(row.words, word); });
  return found == table.end() ? std::nullopt : std::optional(found->scale);
}

}  // namespace

std::optional<UnitScale> parse_unit(std::string_view unit) {
  if (const auto whole = look_up_unit(whole_units, unit)) return whole;
  constexpr std::size_t longest_prefix = 2;
  for (std::size_t length = 0; length <= std::min(longest_prefix, unit.size()); ++length) {
    const auto prefix = look_up_unit(unit_prefixes, unit.substr(0, length));
    const auto rest = prefix ? look_up_unit(prefixed_units, trim(unit.substr(length))) : std::nullopt;
    if (prefix && rest) return UnitScale{rest->base, prefix->factor * rest->factor};
  }
  return std::nullopt;
}

NumberAndUnit split_unit(std::string_view field) {
  const std::size_t end = field.find_last_of("0123456789") + 1;
  std::string_view unit = trim(field.substr(end));
  for (const std::string_view space : {"\u00A0", "\u202F"}) {
    if (unit.starts_with(space)) unit.remove_prefix(space.size());
  }
  return {field.substr(0, end), unit};
}

}  // namespace lacuna::text
