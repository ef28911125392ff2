// A configuration: its keys, and their durations, addresses, prefixes, names and URLs.
#include "config/config.hpp"
#include "ingest/mapping/mapping.hpp"
#include "tests/fuzz/fuzz.hpp"

void lacuna::fuzz::run(std::string_view input) {
  // A key that ends in _file opens what it names, and the fuzzer is not to roam the machine's files.
  for (const std::string_view forbidden : {"_file", "\\u", "\\U", "\\x"}) {
    if (input.find(forbidden) != std::string_view::npos) return;
  }
  const daemon::Options options = config::parse(input, "lacuna.toml");

  require(options.model.window / options.bin.value_or(daemon::default_bin) >= 4, "a window holds some bins");
  require(daemon::parse_endpoint(options.http.text()) == options.http, "an address reads back");
  for (const std::string& name : {options.http.host, options.cluster.name, options.notify.page_url}) {
    require(name.find('\0') == std::string::npos, "the system is handed the whole of a name");
  }
  if (const auto& mapping = options.flows.mapping) {
    const wire::Flow flow{wire::Address::from_v4(0x0a00'0001), wire::Address::from_v4(0x0a01'0001)};
    Pair pair;
    const mapping::Run sender{wire::Address::from_v4(0xc000'0201), 1};
    mapping->map({&sender, 1}, {&flow, 1}, {&pair, 1});
    require(pair == mapping::unmapped ||
                index_of(std::max(pair.origin, pair.destination)) < mapping->nodes()->size(),
            "a flow's ends are nodes");
  }
}
