#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include <keywheel/detect.hpp>

namespace keywheel::cli {

struct ObservationFile : Observations {
  /// The first line whose key begins or ends with a space, which is easily a slip; 0 if none.
  std::size_t first_padded_line = 0;
};

/// Reads `key<TAB>node` lines as `locate` prints them. A node goes by its name or its address.
/// Throws Error, naming the line.
[[nodiscard]] ObservationFile parse_observations(std::string_view text,
                                                 std::span<const Node> nodes);

}  // namespace keywheel::cli
