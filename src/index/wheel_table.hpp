#pragma once

#include <span>

#include "index/candidates.hpp"
#include "index/cell_table.hpp"
#include "index/wheel_node.hpp"

// In both, `nodes[i]` belongs to `roster.members()[i]`.
namespace keywheel::detail {

/// The wheel's rule in its direct form: scores every node.
void walk_wheel(const Roster& roster, std::span<const WheelNode> nodes, std::uint32_t slot,
                CandidateFilter& filter) noexcept;

/// Every slot's replicas, as the direct form would give them, without scoring every node.
[[nodiscard]] CellTable fill_wheel(const Roster& roster, std::span<const WheelNode> nodes,
                                   std::uint32_t slots);

}  // namespace keywheel::detail
