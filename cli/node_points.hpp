#pragma once

#include <cstddef>

#include <keywheel/placement.hpp>

namespace keywheel::cli {

/// The slots or points that a node owns; 0 for no_node. A point that two nodes share counts for
/// the one that wins it. Takes a pass over the table.
[[nodiscard]] std::size_t points_of(const Placement& placement, NodeId node);

}  // namespace keywheel::cli
