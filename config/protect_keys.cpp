#include "config/protect_keys.hpp"

#include <fmt/core.h>

#include "config/alert_keys.hpp"

namespace lacuna::config {

wire::Prefix prefix(const Value& value) {
  return value.parsed(wire::parse_prefix, "a prefix, such as 192.0.2.0/24 or 2001:db8::/32");
}

Key protect_keys(std::vector<flows::ProtectedPrefixes>& lists) {
  const auto begin = [&](const Value& table) {
    if (lists.size() == flows::Protection::most_lists)
      table.fail(fmt::format("occurs more than the limit of {} times", lists.size()));
    lists.emplace_back();
  };
  const auto prefixes = [&](const Value& list) {
    list.each([&](const Value& value) { lists.back().prefixes.push_back(prefix(value)); });
  };
  const auto limit = [](const Value& value, Measure measure) {
    const double rate = rate_of(value, measure);
    if (rate <= 0) value.fail("must be above zero; leave it out to have the limit learnt");
    return rate;
  };
  return {"protect",
          begin,
          {{.name = "prefixes", .read = prefixes, .required = true},
           {"max_rate",
            [&lists, limit](const Value& value) { lists.back().limits[0] = limit(value, Measure::bytes); }},
           {"max_packet_rate", [&lists, limit](const Value& value) {
              lists.back().limits[1] = limit(value, Measure::packets);
            }}}};
}

}  // namespace lacuna::config
