#pragma once

#include <span>

#include "index/cell_table.hpp"
#include "index/wheel_node.hpp"

namespace keywheel::detail {

/// Every slot's replicas. `nodes[i]` belongs to `roster.members()[i]`.
[[nodiscard]] CellTable fill_wheel(const Roster& roster, std::span<const WheelNode> nodes,
                                   std::uint32_t slots);

}  // namespace keywheel::detail
