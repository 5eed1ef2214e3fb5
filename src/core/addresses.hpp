#pragma once

#include <keywheel/cluster.hpp>

namespace keywheel::detail {

/// If the cluster has a backend, throws Error naming the nodes whose endpoints no client could
/// connect to as written. It judges the text alone, and looks no name up. Parsing does not call it,
/// so that a ring with such a node can still be read and mended.
void check_addresses(const Cluster& cluster);

}  // namespace keywheel::detail
