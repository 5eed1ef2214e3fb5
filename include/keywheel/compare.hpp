#pragma once

// How each scheme would serve one set of nodes.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <keywheel/cluster.hpp>

namespace keywheel {

/// What one change moves, as fractions of all keys. See Plan.
struct Movement {
  double moved = 0;
  double minimum = 0;
  double between_unchanged = 0;
  bool estimated = false;
};

struct Balance {
  double peak_to_fair = 0;
  bool estimated = false;
};

struct SchemeTrial {
  std::string scheme;
  /// Why the scheme does not take these nodes. If there is a reason, the rest is not filled in.
  std::string refusal{};
  Options options{};
  Balance balance{};
  /// Missing where the scheme refuses the change.
  std::optional<Movement> join{};
  std::optional<Movement> leave{};
  std::size_t memory_bytes = 0;
  /// For one key, hashing included.
  double lookup_ns = 0;
};

struct PointsTrial {
  /// For each unit of weight.
  std::int64_t points = 0;
  /// Missing where that many points are past the limit.
  std::optional<double> peak_to_fair{};
};

struct Comparison {
  /// A made-up node of the median weight joins at the end, and the last node with weight leaves.
  std::uint32_t joining_weight = 0;
  std::string leaving;
  std::vector<SchemeTrial> schemes;
  /// The `ring` scheme at several sizes.
  std::vector<PointsTrial> ring_points;
};

/// Puts the nodes under every scheme: the cluster's own with its options, and the others as a new
/// ring would have them. Throws Error if the cluster is not valid, or no node has weight.
[[nodiscard]] Comparison compare_schemes(const Cluster& given);

}  // namespace keywheel
