#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ingest/wire/address.hpp"
#include "ingest/wire/interface_name.hpp"
#include "ingest/wire/options.hpp"

namespace lacuna::mapping {
class AsDatabase;
class Mapping;
}  // namespace lacuna::mapping

namespace lacuna::flows {

class Protection;

struct ExporterOptions {
  wire::Address address;
  std::string name;  // empty: its address
  // The interfaces by which traffic enters the network. If set, flows that came in by others do not count.
  std::optional<std::vector<std::uint32_t>> edge_interfaces;
};

struct Limits {
  std::size_t open_entries = 16'000'000;  // a pair from one feed in one open bin is one
  std::size_t survey_flows = 250'000;     // held back until the automatic mapping is chosen
  std::size_t known_pairs = 4'000'000;    // whose feeds are remembered
};

struct Options {
  std::shared_ptr<const mapping::Mapping> mapping;  // null: chosen from the traffic
  std::size_t automatic_nodes = 100;
  std::vector<ExporterOptions> exporters;
  wire::DecoderOptions decoder;
  Limits limits;
  std::shared_ptr<const mapping::AsDatabase> as_database;  // these two may be null
  std::shared_ptr<const Protection> protection;
  std::vector<wire::InterfaceName> interfaces;  // that are known from the start
};

}  // namespace lacuna::flows
