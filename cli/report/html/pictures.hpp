#pragma once

#include <string>

#include <keywheel/plan.hpp>

// Inline SVG. Each picture stays the same size however many nodes there are.
namespace keywheel::cli::html {

/// Bands from the nodes that give keys to those that get them. The smallest nodes are drawn as one.
/// Requires a move.
[[nodiscard]] std::string flow_picture(const Plan& plan);

/// The hash space as a circle, with the arcs that move. Requires that the plan between them is
/// exact.
[[nodiscard]] std::string ring_picture(const Placement& before, const Placement& after);

/// Every node's load over its fair share, from the busiest down. `before` may be null.
[[nodiscard]] std::string spread_picture(const Stats* before, const Stats& after);

}  // namespace keywheel::cli::html
