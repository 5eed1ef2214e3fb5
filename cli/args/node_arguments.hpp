#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <keywheel/cluster.hpp>

#include "args/command.hpp"

namespace keywheel::cli {

inline constexpr std::string_view node_help =
    "NAME[,weight=W][,zone=Z][,address=A][,points=P,P...]";
inline constexpr Option weight_option{"--weight", "W", "Weight of each NODE that gives none"};
inline constexpr Option zone_option{"--zone", "Z", "Zone of each NODE that gives none"};
inline constexpr Option address_option{"--address", "A", "Where to connect, if not at the name"};
inline constexpr Option points_option{"--points", "P,P...", "Exact points on a ring"};

/// A node as typed: its name, and the fields that were given.
struct NodeArgument {
  std::string name;
  std::optional<std::uint32_t> weight;
  std::optional<std::string> zone;
  std::optional<std::string> address;
  std::optional<std::vector<std::uint64_t>> points;

  [[nodiscard]] bool has_fields() const { return weight || zone || address || points; }
  /// `node`, with this name and the fields that were given.
  [[nodiscard]] Node applied_to(Node node) const;
};

/// Reads the NODE positional and the four options above. Throws UsageError.
[[nodiscard]] std::vector<NodeArgument> node_arguments(const Arguments& args);

}  // namespace keywheel::cli
