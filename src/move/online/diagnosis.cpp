#include "move/online/diagnosis.hpp"

#include <fmt/format.h>

namespace keywheel::detail {
namespace {

using Standing = Epoch::Standing;

/// `first`, and then what finishes any migration.
std::vector<Request> and_resume(const GuardedStore& store, Request first) {
  if (store.phase() == Phase::stable) return {std::move(first)};
  return {std::move(first), store.resume_command()};
}

std::string member_name(const GuardedStore& store, const std::string& server) {
  const std::string node = node_at(store.ring(), server);
  return node.empty() ? node_at(store.from(), server) : node;
}

/// `guard` takes a node's name, or its server's address where the name has two servers.
std::string handle_of(const GuardedStore& store, const std::string& server) {
  const std::string name = member_name(store, server);
  const NodeId id = store.ring().cluster().find(name);
  return id == no_node || store.ring().node(id).endpoint() == server ? name : server;
}

void offer_failover(const GuardedStore& store, const std::string& server, Findings& findings) {
  if (store.ring().cluster().backend == "memcached") return;
  findings.way(fmt::format("If a replica of {} has been made a primary", server),
               and_resume(store, {Term::guard, store.name(), Term::failover,
                                  handle_of(store, server), Term::address, "ADDRESS"}));
}

}  // namespace

void check_copy(const GuardedStore& store, Backend& backend, const Sightings& sightings,
                Findings& findings) {
  std::optional<KeptRing> kept;
  for (const auto& [server, sighting] : sightings) {
    if (!kept && !sighting.error) kept = kept_ring(*backend.connect(), server);
  }
  if (kept && kept->store == anywhere(store.name())) return;
  findings.add(store.name(),
               "it is a copy of a ring, and not the store that the fleet's clients follow",
               ErrorCode::invalid);
  if (kept)
    findings.way("Give commands the store in its place; to see how that stands",
                 {{Term::status, kept->store, Term::live}});
  findings.last_way("If the store has been moved here",
                    {{Term::guard, store.name(), Term::restore, Term::force}});
}

void check_store(const GuardedStore& store, Backend& backend, const Sightings& sightings,
                 Findings& findings) {
  if (store.is_plain_file()) check_copy(store, backend, sightings, findings);
  if (!findings.empty()) return;
  const Epoch epoch = store.epoch();
  for (const auto& [server, sighting] : sightings) {
    const Standing standing = epoch.standing(sighting.state.epoch);
    if (standing == Standing::newer) {
      findings.add(
          store.name(),
          fmt::format("it is behind its servers: it has epoch {}, and {} has {}. It was rolled "
                      "back or restored, or another command is at work on it",
                      store.guard().epoch, server, StoredEpoch(sighting.state.epoch).number));
    } else if (standing == Standing::rival &&
               (is_guarded(sighting.state) || !member_name(store, server).empty())) {
      findings.add(store.name(), server +
                                     " is on another ring in the same epoch, so the store was "
                                     "edited by hand or rolled back");
    } else {
      continue;
    }
    Request restore{Term::guard, store.name(), Term::restore};
    // Unless it is told of others, that asks only the ring's own servers.
    if (member_name(store, server).empty()) restore = restore + Request{Term::address, server};
    return findings.way("To give the store the ring that the servers are on", {restore});
  }
}

bool check_member(const GuardedStore& store, const std::string& server, const Sighting& sighting,
                  Findings& findings) {
  const Request guard{Term::guard, store.name()};
  const Standing standing = store.epoch().standing(sighting.state.epoch);
  if (sighting.error) {
    findings.add(*sighting.error);
    if (!sighting.is_gone()) return false;
    const std::string node = handle_of(store, server);
    findings.way("If it can be started again", and_resume(store, guard));
    offer_failover(store, server, findings);
    findings.last_way(
        fmt::format("If {} is gone for good, with its keys, and there is an empty server for it",
                    server),
        and_resume(store, guard + Request{Term::replace, node, Term::address, "ADDRESS"}));
    findings.last_way(
        fmt::format("If {} is gone for good, with its keys, and the others are to share its part",
                    server),
        {guard + Request{Term::drop, node}});
  } else if (sighting.state.is_replica) {
    findings.add(server, "it is a replica, and takes no writes", ErrorCode::invalid);
    offer_failover(store, server, findings);
    findings.way("If it has been made a primary again", and_resume(store, guard));
  } else if (standing == Standing::missing && !store.epoch().is_of_cache()) {
    findings.add(server,
                 "it has no epoch, so it has lost its data or is not this fleet's, and clients "
                 "refuse to use it");
    offer_failover(store, server, findings);
    findings.way("To admit it as it is", and_resume(store, guard));
  } else if (standing == Standing::foreign) {
    findings.add(server, "it belongs to another guarded fleet");
    findings.way("If that fleet is gone", and_resume(store, guard + force_flag));
  } else {
    return true;
  }
  return false;
}

MigrationSummary run_online(RingStore& store, const MigrationOptions& options, const Request& again,
                            const OnlineJob& job) {
  GuardedStore guarded(store);
  try {
    return Run::of(options, [&](Run& run) { job(run, guarded); });
  } catch (const Refusal&) {
    throw;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::invalid || error.code() == ErrorCode::not_found) throw;
    Findings findings;
    findings.add(error);
    Run::of(options, [&](Run& run) {
      if (!guarded.is_guarded()) return;
      Backend backend(guarded.ring().cluster(), guarded.ring().cluster(), options.servers);
      backend.attempts = 1;
      for (const auto& [server, sighting] : look_at(run, backend, guarded.servers()))
        check_member(guarded, server, sighting, findings);
    });
    findings.default_way("Once that is mended", {again});
    if (guarded.is_guarded() && guarded.phase() == Phase::move)
      findings.way("To go back to the old ring instead",
                   {{Term::migrate, guarded.name(), Term::revert}});
    findings.raise();
  }
}

MigrationSummary run_guard(RingStore& store, const ServerOptions& servers,
                           const GuardOptions& options, const Request& flags,
                           const OnlineJob& job) {
  return run_online(store,
                    {.servers = servers,
                     .delete_strays = options.delete_strays,
                     .force = options.force,
                     .current_name = store.location(),
                     .next_name = store.location(),
                     .threads = options.threads},
                    Request{Term::guard, store.location()} + flags, job);
}

}  // namespace keywheel::detail
