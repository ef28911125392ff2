#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/time.hpp"

namespace lacuna::daemon {

enum class Role : std::uint8_t { single, edge, analyser };

struct ClusterOptions {
  Role role = Role::single;
  std::string name;  // an edge's
  std::vector<std::string> brokers;
  std::string stream = "lacuna";
  std::optional<int> replicas;  // empty: one for each broker listed, up to three

  std::string token;
  std::filesystem::path credentials_file;
  std::filesystem::path ca_file;
  std::filesystem::path certificate;
  std::filesystem::path key;

  std::size_t spool_bytes = std::size_t{1} << 30U;
  Duration patience = std::chrono::seconds(30);
  Duration revisable = std::chrono::hours(24);
  std::set<std::string> retired_edges;

  bool operator==(const ClusterOptions&) const = default;
};

}  // namespace lacuna::daemon
