#pragma once

#include "client/topology.hpp"
#include "move/key_spool.hpp"
#include "move/run.hpp"

// The mover's work in each phase of an online migration. It keeps no state that a later run needs.
// Each throws StaleEpoch if someone else has published a later phase.
namespace keywheel::detail {

/// For each source, every key that leaves it. Complete, because a fenced source gains none.
using LeavingKeys = std::map<std::string, KeySpool>;

/// Move: fences all servers, and copies every moving key that no client has marked.
[[nodiscard]] LeavingKeys copy_forward(Run& run, const Topology& topology);

/// Revert: fences all servers, and copies back the keys that clients marked during Move.
void copy_back(Run& run, const Topology& topology);

/// Clean: fences all servers, and deletes the old copies and the marks. A source that is not in
/// `known` is scanned.
void clean(Run& run, const Topology& topology, LeavingKeys& known);

void raise_all(Links& links, const Topology& topology);
void delete_marks(Links& links, const Epoch& epoch, const std::vector<std::string>& servers);

/// Deletes the keys behind the fence, at the run's rate.
void delete_fenced(Run& run, Links& links, const Epoch& epoch, const std::string& server,
                   int database, Words keys);

}  // namespace keywheel::detail
