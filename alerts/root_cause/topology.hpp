// The operator's links, and the routes that traffic takes over them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace lacuna::alerts {

// Routes take 4 bytes for each pair of routers.
inline constexpr std::size_t max_routers = 4096;
inline constexpr std::size_t max_links = 65'536;
inline constexpr std::uint32_t max_link_cost = 1'000'000;

// Its ends are routers: nodes, or names that only pass traffic on.
struct Link {
  std::string name;
  std::string one_end;
  std::string other_end;
  std::uint32_t cost = 1;  // 1 to max_link_cost, the same both ways

  bool operator==(const Link&) const = default;
};

// Traffic takes the cheapest routes, and each router splits it evenly among equally good next hops.
class Topology {
 public:
  using Router = std::uint32_t;
  using Demands = std::vector<std::pair<Router, float>>;

  // Link l is arc 2·l from its one end, and arc 2·l + 1 back.
  struct Hop {
    std::uint32_t arc = 0;
    Router to = 0;
  };

  explicit Topology(std::span<const Link> links);

  std::span<const Link> links() const { return links_; }
  std::span<const std::string> routers() const { return names_; }
  std::optional<Router> find(const std::string& name) const;

  // Sends amounts from their origins to one destination, and tells how much takes each hop. What has no route
  // takes none.
  void route(const Demands& demands, Router destination, const std::function<void(Hop, float)>& carry);

 private:
  Router intern(const std::string& name);
  const std::vector<std::uint32_t>& distances_to(Router destination);

  std::vector<Link> links_;
  std::vector<std::string> names_;
  std::map<std::string, Router> routers_;
  std::vector<std::vector<Hop>> hops_;                 // by router
  std::vector<std::vector<std::uint32_t>> distances_;  // by destination, once asked for
};

}  // namespace lacuna::alerts
