#pragma once

#include <functional>

#include "schemes/ring_layout.hpp"

// What the tools that say "ketama" have in common.
namespace keywheel::detail {

/// The digests that an average node gets.
inline constexpr std::size_t ketama_digests = 40;

/// A node's digests as libketama works them out, in 32-bit floating point. For equal weights that
/// is 39 rather than 40 at 25 nodes, 47, 50 and many more.
[[nodiscard]] std::size_t float_digests(const Roster& roster, PackedNode node);

struct Ketama {
  /// What is hashed for a node, before the "-0", "-1" and so on.
  std::function<std::string(const Node&)> label;
  std::function<std::size_t(PackedNode)> digests;
  /// How many words of each MD5 digest become points.
  std::size_t words = 4;
};

/// The points of the roster's members, the winner of a tie first.
[[nodiscard]] Points ketama_points(const Cluster& cluster, const Roster& roster,
                                   const Ketama& rule);

/// Throws Error if `digests` for each node, on average, would be past a limit.
void check_ketama_size(const Cluster& cluster, std::uint64_t digests = ketama_digests);

}  // namespace keywheel::detail
