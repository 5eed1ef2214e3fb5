#pragma once

#include <string>
#include <string_view>

#include <keywheel/cluster.hpp>

#include "index/roster.hpp"
#include "schemes/scheme.hpp"

namespace keywheel::detail {

/// The scheme of this name, in any letter case. Throws Error if there is none.
[[nodiscard]] const Scheme& scheme_named(std::string_view name);

// These require a normalized cluster.

[[nodiscard]] Roster roster_of(const Cluster& cluster);
[[nodiscard]] std::string fingerprint_of(const Cluster& cluster);

}  // namespace keywheel::detail
