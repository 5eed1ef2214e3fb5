#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <keywheel/cluster.hpp>

namespace keywheel::cli {

/// Keys, and the node that each was seen on.
struct Observations {
  std::vector<std::string> keys;
  std::vector<NodeId> owners;
  /// The first line whose key begins or ends with a space, which is easily a slip; 0 if none.
  std::size_t first_padded_line = 0;
};

/// Reads `key<TAB>node` lines as `locate` prints them. A node goes by its name or its address.
/// Throws Error, naming the line.
[[nodiscard]] Observations parse_observations(std::string_view text, std::span<const Node> nodes);

}  // namespace keywheel::cli
