#pragma once

#include "move/online/guarded_store.hpp"

// What is wrong between a guarded store and its servers, and how to mend it.
namespace keywheel::detail {

/// Adds it unless the servers say that this is where their ring is published.
void check_copy(const GuardedStore& store, Backend& backend, const Sightings& sightings,
                Findings& findings);

/// Adds it if the store is only a copy, or is behind its servers. Nothing may be done in either
/// case.
void check_store(const GuardedStore& store, Backend& backend, const Sightings& sightings,
                 Findings& findings);

/// Adds it if one of the fleet's servers cannot be used. Returns whether it can.
bool check_member(const GuardedStore& store, const std::string& server, const Sighting& sighting,
                  Findings& findings);

using OnlineJob = std::function<void(Run&, GuardedStore&)>;

/// Runs a job on a store. An Error that does not say how to go on gets what check_member then
/// finds, or else `again`.
MigrationSummary run_online(RingStore& store, const MigrationOptions& options, const Request& again,
                            const OnlineJob& job);
/// The same for `keywheel guard` with `flags`.
MigrationSummary run_guard(RingStore& store, const ServerOptions& servers,
                           const GuardOptions& options, const Request& flags, const OnlineJob& job);

}  // namespace keywheel::detail
