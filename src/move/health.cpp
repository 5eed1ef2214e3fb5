// How a ring's servers stand, and what to do about it.

#include <algorithm>

#include <fmt/format.h>

#include "move/online/diagnosis.hpp"
#include "move/preflight.hpp"

namespace keywheel {
namespace detail {
namespace {

std::string_view epoch_word(const GuardedStore& store, const ServerState& state) {
  if (!store.is_guarded()) return is_guarded(state) ? "foreign" : "";
  constexpr std::array<std::string_view, 6> words{"current",    "behind", "ahead",
                                                  "other ring", "none",   "foreign"};
  return words.at(static_cast<std::size_t>(store.epoch().standing(state.epoch)));
}

/// Leaves out the epoch, the ring beside it and the records of moves. The few other keys that a
/// move keeps while it lasts are not known here.
std::uint64_t clients_keys(const ServerState& state) {
  const std::uint64_t own =
      (state.epoch.empty() ? 0 : 2) + (state.record ? 1 : 0) + (state.finished ? 1 : 0);
  return state.keys - std::min(state.keys, own);
}

/// Whether a server that is out of memory refuses writes, as opposed to evicting.
bool check_memory(const GuardedStore& store, const std::string& server, const ServerState& state,
                  Findings& findings) {
  if (state.evicts || state.has_room(1)) return true;
  findings.add(server,
               fmt::format("it is full, at {} of {}, and refuses writes; give it more memory",
                           megabytes(state.used), megabytes(state.limit)),
               ErrorCode::limit);
  findings.way("Once it has more memory", {{Term::status, store.name(), Term::live}});
  return false;
}

bool check_guarded(const GuardedStore& store, Backend& backend, const Sightings& sightings,
                   Findings& findings) {
  check_store(store, backend, sightings, findings);
  if (!findings.empty()) return false;
  const Epoch epoch = store.epoch();
  bool clients_work = true;
  for (const auto& [server, sighting] : sightings) {
    const bool is_owner = !node_at(store.ring(), server).empty();
    bool works = check_member(store, server, sighting, findings);
    // The same rule as the clients' own.
    const ServerState& state = sighting.state;
    if (works && epoch.relies_on_copies() && state.epoch != epoch.text() &&
        (StoredEpoch(state.epoch).number + 1 < store.guard().epoch ||
         (state.record && state.record->stage == Record::Stage::copying))) {
      findings.add(server,
                   "it has gone back to before the migration gave it its keys, and clients refuse "
                   "to use it");
      works = false;
    }
    works = works && (!is_owner || check_memory(store, server, state, findings));
    clients_work = clients_work && (works || (!is_owner && epoch.relies_on_copies()));
  }
  if (store.phase() != Phase::stable) {
    findings.add(store.name(),
                 fmt::format("a migration is under way, in phase {}", to_string(store.phase())));
    findings.default_way("If no command is at work on it, to finish it", {store.resume_command()});
  }
  return clients_work;
}

bool check_unguarded(const GuardedStore& store, Backend& backend, const Sightings& sightings,
                     Findings& findings) {
  const Request again{Term::status, store.name(), Term::live};
  bool clients_work = true;
  for (const auto& [server, sighting] : sightings) {
    if (sighting.error || sighting.state.is_replica) {
      sighting.error ? findings.add(*sighting.error)
                     : findings.add(server, "it is a replica, and takes no writes");
      findings.way("Once it is in order", {again});
      findings.last_way(
          fmt::format("If another server is to take the place of {}", server),
          {{Term::set, store.name(), node_at(store.ring(), server), Term::address, "ADDRESS"}});
      clients_work = false;
    } else if (is_guarded(sighting.state)) {
      findings.add(server, "it is guarded, and this ring is not");
      const std::optional<KeptRing> kept = kept_ring(*backend.connect(), server);
      const Request restore{Term::guard, store.name(), Term::restore};
      if (!kept || kept->store == anywhere(store.name())) {
        findings.way("If the store was rolled back", {restore});
        findings.way("If its guard was ended", {{Term::guard, store.name(), Term::off}});
      } else {
        findings.way("To see how that fleet stands", {{Term::status, kept->store, Term::live}});
        findings.last_way("If that fleet's store has been moved here", {restore + force_flag});
      }
      clients_work = false;
    } else {
      clients_work = check_memory(store, server, sighting.state, findings) && clients_work;
    }
  }
  if (const std::optional<Record> unfinished = latest_record(sightings, /*online=*/false))
    explain_unfinished(*unfinished, findings);
  return clients_work;
}

}  // namespace
}  // namespace detail

FleetHealth check_health(RingStore& store, const ServerOptions& servers) {
  const detail::GuardedStore guarded(store);
  const Cluster& ring = guarded.ring().cluster();
  detail::Backend backend(ring, ring, servers);
  backend.attempts = 1;
  detail::Sightings sightings;
  detail::Run::of({},
                  [&](detail::Run& run) { sightings = look_at(run, backend, guarded.servers()); });
  detail::Findings findings;
  FleetHealth health{
      .clients_work = (guarded.is_guarded() ? detail::check_guarded : detail::check_unguarded)(
          guarded, backend, sightings, findings),
      .problems = findings.causes(),
      .ways = findings.ways()};
  for (const auto& [server, sighting] : sightings) {
    const detail::ServerState& state = sighting.state;
    health.servers.push_back(
        {.address = server,
         .reachable = !sighting.error,
         .is_replica = state.is_replica,
         .epoch = std::string(sighting.error ? "" : detail::epoch_word(guarded, state)),
         .keys = detail::clients_keys(state),
         .used_bytes = state.used,
         .limit_bytes = state.limit});
  }
  return health;
}

}  // namespace keywheel
