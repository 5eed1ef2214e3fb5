#pragma once

#include <functional>
#include <string>

#include <keywheel/placement.hpp>

#include "command.hpp"

// The one place that knows what a RING argument refers to.
namespace keywheel::cli {

inline constexpr Positional ring_argument{"RING", "The ring file"};
inline constexpr Option dry_run_option{"--dry-run", "", "Show the result and write nothing"};

[[nodiscard]] Placement load_ring(const std::string& ring);

// A dry run of these two refuses the same clusters, and stores nothing.

/// Stores a new ring. Throws ErrorCode::conflict if one is there already, unless `overwrite`.
void create_ring(const std::string& ring, bool dry_run, const Cluster& cluster, bool overwrite);

/// Applies `edit` so that no concurrent edit is lost.
void edit_ring(const std::string& ring, bool dry_run, const std::function<void(Cluster&)>& edit);

}  // namespace keywheel::cli
