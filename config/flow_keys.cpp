#include "config/flow_keys.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <map>
#include <optional>

#include "config/protect_keys.hpp"
#include "config/service_keys.hpp"
#include "core/error.hpp"
#include "ingest/mapping/as_database.hpp"
#include "ingest/mapping/mapping.hpp"
#include "ingest/mapping/prefix_file.hpp"

namespace lacuna::config {
namespace {

using mapping::Criterion;

constexpr std::int64_t largest_number = std::numeric_limits<std::uint32_t>::max();

constexpr std::size_t most_patterns = 100;

double sampling_rate(const Value& value) {
  return value.number(1, 1e9);
}

// "edge-1:3", "edge-1:xe-0/0/1:2" or "[2001:db8::1]:3".
std::pair<std::string, std::string> split_interface(const std::string& text) {
  if (const std::size_t end = text.find("]:"); text.starts_with('[') && end != std::string::npos)
    return {text.substr(1, end - 1), text.substr(end + 2)};
  const std::size_t last = text.rfind(':');
  if (last == std::string::npos) return {};
  const bool ends_in_number = text.find_first_not_of("0123456789", last + 1) == std::string::npos;
  const bool has_slash = text.find('/') < last;
  const std::size_t colon =
      (ends_in_number && !has_slash) || wire::parse_address(text.substr(0, last)) ? last : text.find(':');
  return {text.substr(0, colon), text.substr(colon + 1)};
}

struct InterfaceName {
  std::string exporter;
  std::uint32_t index = 0;
  std::string name;  // in place of the index
};

std::optional<InterfaceName> parse_interface(const std::string& text) {
  const auto [exporter, interface] = split_interface(text);
  if (exporter.empty() || interface.empty()) return std::nullopt;
  if (interface.find_first_not_of("-0123456789") != std::string::npos)
    return InterfaceName{.exporter = exporter, .name = interface};
  InterfaceName name{exporter};
  const char* const last = interface.data() + interface.size();
  const auto [end, error] = std::from_chars(interface.data(), last, name.index);
  return error == std::errc() && end == last && name.index > 0 ? std::optional(name) : std::nullopt;
}

// Reads each element of a list.
Reader each(const Reader& read) {
  return [read](const Value& value) { value.each(read); };
}

struct NodeSettings {
  std::string name;
  std::vector<wire::Prefix> prefixes;
  std::vector<wire::Prefix> next_hops;
  std::vector<std::uint32_t> as_numbers;
  std::vector<InterfaceName> interfaces;
  std::vector<std::string> exporters;
  std::vector<std::string> former_names;
};

}  // namespace

struct FlowKeys::State {
  void add_to_listen(Key& listen) {
    const auto address = [this](const Value& value) {
      std::vector<daemon::Endpoint>& addresses = options.receiver.addresses;
      const daemon::Endpoint added = value.parsed(daemon::parse_endpoint, daemon::endpoint_form);
      if (added.port != 0 && std::ranges::count(addresses, added) > 0)
        value.fail("lists " + added.text() + " twice");
      addresses.push_back(added);
    };
    listen.keys.push_back({"flows", each(address)});
    listen.keys.push_back({"allow", each([this](const Value& value) {
                             options.flows.decoder.allow.push_back(prefix(value));
                           })});
  }

  Key flows_table() {
    return {
        .name = "flows",
        .keys = {
            {"default_sampling_rate",
             [this](const Value& value) { options.flows.decoder.default_rate = sampling_rate(value); }},
            {"receive_buffer_mib",
             [this](const Value& value) { options.receiver.buffer_bytes = value.integer(1, 1000) << 20U; }},
            {"tunnels",
             [this](const Value& value) {
               options.flows.decoder.tunnels = value.choice<wire::Tunnels>(
                   {{"outer", wire::Tunnels::outer}, {"inner", wire::Tunnels::inner}});
             }},
            {"sockets", [this](const Value& value) {
               options.receiver.sockets = value.is_text("auto") ? 0 : value.integer(1, 64);
             }}}};
  }

  Key mapping_table() {
    // Those that it leaves out follow, in their usual order.
    const auto order = [this](const Value& list) {
      auto next = rules.order.begin();
      list.each([&](const Value& value) {
        const auto found = std::find(next, rules.order.end(),
                                     value.choice<Criterion>({{"interfaces", Criterion::interface},
                                                              {"prefixes", Criterion::prefix},
                                                              {"next_hops", Criterion::next_hop},
                                                              {"as_numbers", Criterion::as_number},
                                                              {"exporters", Criterion::exporter}}));
        if (found == rules.order.end()) value.fail("lists " + value.text() + " twice");
        std::rotate(next++, found, found + 1);
      });
    };
    const auto as_file = [this](const Value& value) {
      const std::filesystem::path file = readable_file(value);
      try {
        options.flows.as_database = std::make_shared<const mapping::AsDatabase>(file);
      } catch (const Error& error) {
        value.fail(fmt::format("cannot be used: {}", error.what()));
      }
    };
    return {.name = "mapping",
            .keys = {{"prefix_file", [this](const Value& value) { prefix_file = value.path(); }},
                     {"order", order},
                     {"as_file", as_file},
                     pattern_tables(),
                     {"automatic_nodes", [this](const Value& value) {
                        options.flows.automatic_nodes = value.integer(1, 10'000);
                      }}}};
  }

  Key pattern_tables() {
    const auto add = [this](const Value& table) {
      if (rules.by_name.patterns.size() == most_patterns)
        table.fail(fmt::format("occurs more than the limit of {} times", most_patterns));
      try {
        rules.by_name.patterns.emplace_back(pattern.description, pattern.node);
      } catch (const Error& error) {
        table.fail(fmt::format("cannot be used: {}", error.what()));
      }
      has_nodes = true;
    };
    return {"pattern",
            [this](const Value&) { pattern = {.node = "$1"}; },
            {{.name = "description",
              .read = [this](const Value& value) { pattern.description = value.text(); },
              .required = true},
             {"node", [this](const Value& value) { pattern.node = value.text(); }}},
            add};
  }

  Key exporter_tables() {
    auto& exporters = options.flows.exporters;
    auto& rates = options.flows.decoder.rates;
    const auto begin = [&](const Value&) {
      exporters.emplace_back();
      rates.emplace_back();
    };
    const auto address = [&](const Value& value) {
      exporters.back().address = value.parsed(wire::parse_address, "an IPv4 or IPv6 address");
      rates.back().exporters = {exporters.back().address};
      if (!exporter_addresses.emplace(to_string(exporters.back().address), exporters.back().address).second) {
        value.fail("is that of an earlier exporter");
      }
    };
    const auto edges = [&](const Value& list) {
      auto& interfaces = exporters.back().edge_interfaces.emplace();
      list.each([&](const Value& value) { interfaces.push_back(value.integer(1, largest_number)); });
    };
    // A name is a label in the metrics, and must not be one that an unnamed exporter could have.
    const auto check = [&](const Value& table) {
      const auto& [own_address, name, interfaces] = exporters.back();
      if (name.empty() || wire::parse_address(name) == own_address) return;
      if (wire::parse_address(name) || name == "unknown" ||
          !exporter_addresses.emplace(name, own_address).second) {
        table.fail(fmt::format("has the name {}, which is another exporter's", text::quote(name)));
      }
    };
    return {
        "exporter",
        begin,
        {{.name = "address", .read = address, .required = true},
         {"name", [&](const Value& value) { exporters.back().name = value.text(); }},
         {"sampling_rate", [&](const Value& value) { rates.back().override_rate = sampling_rate(value); }},
         {"default_sampling_rate",
          [&](const Value& value) { rates.back().default_rate = sampling_rate(value); }},
         {"edge_interfaces", edges}},
        check};
  }

  Key node_tables() {
    const auto interface = [this](const Value& value) {
      node.interfaces.push_back(
          value.parsed(parse_interface,
                       R"(an exporter and an ifIndex or a name, such as "edge-1:3" or "edge-1:xe-0/0/1")"));
    };
    return {
        "node",
        [this](const Value&) { node = {}; },
        {{.name = "name", .read = [this](const Value& value) { node.name = value.text(); }, .required = true},
         {"prefixes", each([this](const Value& value) { node.prefixes.push_back(prefix(value)); })},
         {"next_hops", each([this](const Value& value) { node.next_hops.push_back(prefix(value)); })},
         {"as_numbers",
          each([this](const Value& value) { node.as_numbers.push_back(value.integer(1, largest_number)); })},
         {"interfaces", each(interface)},
         {"exporters", each([this](const Value& value) { node.exporters.push_back(value.text()); })},
         {"former_names", each([this](const Value& value) { node.former_names.push_back(value.text()); })}},
        [this](const Value& table) {
          try {
            add_node();
          } catch (const Error& error) {
            table.fail(fmt::format("{}: {}", text::quote(node.name), error.what()));
          }
        }};
  }

  // Tables are read in the order of their names, so every [[exporter]] is known by now.
  wire::Address exporter_named(const std::string& name) const {
    if (const auto found = exporter_addresses.find(name); found != exporter_addresses.end())
      return found->second;
    if (const auto address = wire::parse_address(name)) return *address;
    throw Error(fmt::format("{} is neither an address nor the name of an [[exporter]]", text::quote(name)));
  }

  template <class Thing>
  void claim(std::map<Thing, NodeId>& owners, const Thing& thing, NodeId id, const std::string& description) {
    const NodeId owner = owners.emplace(thing, id).first->second;
    if (owner == id) return;
    throw Error(fmt::format("{} already belongs to {}", description,
                            text::quote(name_of(rules.nodes.names(), owner))));
  }

  void add_node() {
    if (node.name != mapping::other_node_name && rules.nodes.find(node.name))
      throw Error("an earlier node has this name");
    const NodeId id = rules.node_named(node.name);
    has_nodes = true;
    if (options.new_names.contains(node.name)) throw Error("this is an earlier node's former name");
    for (const std::string& former : node.former_names) {
      if (rules.nodes.find(former) || !options.new_names.emplace(former, node.name).second)
        throw Error(fmt::format("its former name {} is, or was, also another node's", text::quote(former)));
    }
    for (const wire::Prefix& owned : node.prefixes) claim(prefixes, owned, id, to_string(owned));
    for (const wire::Prefix& hop : node.next_hops)
      claim(next_hops, hop, id, "the next hop " + to_string(hop));
    for (const std::uint32_t number : node.as_numbers)
      claim(rules.as_numbers, number, id, fmt::format("AS{}", number));
    for (const auto& [exporter, index, name] : node.interfaces) {
      const std::string description =
          fmt::format("interface {} of {}", name.empty() ? std::to_string(index) : text::quote(name),
                      text::quote(exporter));
      if (name.empty()) {
        claim(rules.interfaces, {exporter_named(exporter), index}, id, description);
      } else {
        claim(rules.by_name.interfaces, {exporter_named(exporter), name}, id, description);
      }
    }
    for (const std::string& exporter : node.exporters) {
      claim(rules.exporters, exporter_named(exporter), id, "the exporter " + text::quote(exporter));
    }
  }

  daemon::Options& options;
  mapping::Rules rules;
  std::map<std::string, wire::Address> exporter_addresses;
  std::map<wire::Prefix, NodeId> prefixes;
  std::map<wire::Prefix, NodeId> next_hops;
  std::filesystem::path prefix_file;
  NodeSettings node;  // the one being read
  struct {
    std::string description;
    std::string node;
  } pattern;  // likewise
  std::vector<flows::ProtectedPrefixes> protected_lists;
  bool has_nodes = false;
};

FlowKeys::FlowKeys(daemon::Options& options) : state_(std::make_unique<State>(State{options})) {}

FlowKeys::~FlowKeys() = default;

std::vector<Key> FlowKeys::added_to(std::vector<Key> keys) {
  state_->add_to_listen(*std::ranges::find(keys, "listen", &Key::name));
  keys.insert(keys.end(), {state_->flows_table(), state_->mapping_table(), state_->exporter_tables(),
                           state_->node_tables(), protect_keys(state_->protected_lists)});
  return keys;
}

void FlowKeys::finish() {
  State& state = *state_;
  std::set<wire::Address>& named = state.options.flows.decoder.named_exporters;
  for (const auto& [name, address] : state.exporter_addresses) named.insert(address);
  for (const auto& [address, node] : state.rules.exporters) named.insert(address);
  for (const auto& [interface, node] : state.rules.interfaces) named.insert(interface.first);
  for (const auto& [interface, node] : state.rules.by_name.interfaces) named.insert(interface.first);
  if (!state.protected_lists.empty())
    state.options.flows.protection = std::make_shared<const flows::Protection>(state.protected_lists);
  if (!state.prefix_file.empty()) {
    text::File input = text::File::open(state.prefix_file);
    mapping::read_prefix_file(input, state.rules);
  } else if (!state.has_nodes) {
    return;
  }
  // After those of the file, so that they win.
  for (const auto& [owned, node] : state.prefixes) state.rules.prefixes.push_back({owned, node});
  for (const auto& [hop, node] : state.next_hops) state.rules.next_hops.push_back({hop, node});
  state.options.flows.mapping = std::make_shared<const mapping::Mapping>(std::move(state.rules));
}

}  // namespace lacuna::config
