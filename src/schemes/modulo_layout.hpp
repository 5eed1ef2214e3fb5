#pragma once

#include "schemes/layout.hpp"

namespace keywheel::detail {

/// The owner is `entries[hash mod entries.size()]`, and the other candidates follow it.
/// Every member of `roster` must have an entry.
[[nodiscard]] std::unique_ptr<Layout> modulo_layout(KeyHash key_hash, const Roster& roster,
                                                    std::vector<PackedNode> entries);

}  // namespace keywheel::detail
