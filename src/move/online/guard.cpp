// Putting a fleet under guard, ending that, and mending its store.

#include <algorithm>
#include <random>

#include <fmt/format.h>

#include <keywheel/ring_file.hpp>

#include "move/online/diagnosis.hpp"
#include "move/online/epochs.hpp"
#include "move/preflight.hpp"

namespace keywheel {
namespace detail {
namespace {

/// Whether the store's history shows that this fleet's guard was ended. Empty if it does not reach
/// back far enough to tell.
std::optional<bool> was_ended(RingStore& store, const std::string& fleet) {
  const std::vector<Revision> revisions = store.history(RingStore::history_depth);
  std::optional<Cluster> later;
  for (const Revision& revision : revisions) {
    try {
      Cluster ring = parse_cluster(revision.text);
      if (ring.guard && ring.guard->fleet == fleet)
        return later && !later->guard && place_alike(Placement(ring), Placement(*later));
      later = std::move(ring);
    } catch (const Error&) {
      continue;
    }
  }
  return revisions.size() < RingStore::history_depth ? std::optional(false) : std::nullopt;
}

/// Whether the server left a guard of this store that was never ended, so that the store has gone
/// back to a ring from before that.
bool has_left_this_store(RingStore& source, const Move& move, const std::string& server) {
  const ServerState& state = move.state(server);
  if (state.epoch.empty() || is_guarded(state)) return false;
  const std::optional<KeptRing> kept = kept_ring(*move.connect(), server);
  return kept && kept->store == anywhere(source.location()) &&
         !was_ended(source, StoredEpoch(state.epoch).fleet).value_or(true);
}

/// For a ring with no guard: refuses servers that have one, unless it is this ring's own, which was
/// being ended.
void check_unguarded(RingStore& source, const GuardedStore& store, const Move& move,
                     Findings& findings) {
  std::optional<std::vector<Cluster>> history;
  for (const auto& [server, sighting] : move.sightings()) {
    if (has_left_this_store(source, move, server)) {
      findings.add(server, fmt::format("it has left the guarded fleet of {}, which seems to have "
                                       "been rolled back to before its guard",
                                       store.name()));
      findings.way("If the store was rolled back", {{Term::guard, store.name(), Term::restore}});
      findings.last_way("If no client uses that guard any more",
                        {{Term::guard, store.name(), Term::off, Term::force}});
    }
    if (!is_guarded(sighting.state)) continue;
    if (!history) history = guarded_history(source);
    const StoredEpoch epoch(sighting.state.epoch);
    if (!history->empty()) {
      const Guard& last = *history->front().guard;
      if (last.fleet == epoch.fleet && last.epoch >= epoch.number && last.phase == Phase::stable &&
          place_alike(Placement(history->front()), store.ring())) {
        continue;
      }
    }
    findings.add(
        server,
        fmt::format(
            "it belongs to another guarded fleet, or {} was rolled back to before its guard",
            store.name()));
    const std::optional<KeptRing> kept = kept_ring(*move.connect(), server);
    if (kept && kept->store != anywhere(store.name())) {
      findings.way("If that fleet is in use, give commands its store; to see how that stands",
                   {{Term::status, kept->store, Term::live}});
    } else {
      findings.way("If the store was rolled back", {{Term::guard, store.name(), Term::restore}});
    }
    findings.last_way("If no client uses that guard any more",
                      {{Term::guard, store.name(), Term::off, Term::force}});
  }
}

void begin_guard(RingStore& source, GuardedStore& store, Move& move, const Cluster& ring) {
  const Request again{Term::guard, store.name()};
  Findings findings;
  std::vector<std::string> reachable;
  for (const auto& [server, sighting] : move.sightings())
    sighting.error ? findings.add(*sighting.error) : reachable.push_back(server);
  move.connect()->check_servers(move, reachable, findings);
  check_unguarded(source, store, move, findings);
  if (const std::optional<Record> unfinished = latest_record(move.sightings(), /*online=*/false))
    explain_unfinished(*unfinished, findings);
  check_ring_is_current(move, again, findings);
  findings.default_way("Once that is mended", {again});
  findings.refuse();
  // The ring is published first, so that a run that is cut short leaves no epoch without an owner.
  std::random_device random;
  store.publish(move, ring, Guard{.fleet = fmt::format("{:08x}{:08x}", random(), random())});
  admit_all(move, store);
  for (const std::string& server : reachable)
    move.connect()->erase(server, move.backend.home, std::array{finished_key});
}

void renew_guard(GuardedStore& store, Move& move, const Cluster& ring) {
  Findings findings;
  check_store(store, move.backend, move.sightings(), findings);
  findings.refuse();
  std::vector<std::string> usable;
  for (const auto& [server, sighting] : move.sightings()) {
    const bool is_foreign =
        is_guarded(sighting.state) &&
        store.epoch().standing(sighting.state.epoch) == Epoch::Standing::foreign;
    if (is_foreign && !move.run.options().force) check_member(store, server, sighting, findings);
    if (!sighting.error && !sighting.state.is_replica) usable.push_back(server);
  }
  if (store.phase() == Phase::stable) move.connect()->check_servers(move, usable, findings);
  findings.default_way("Once that is mended", {{Term::guard, store.name()}});
  findings.refuse();
  if (ring != store.ring().cluster()) store.publish(move, ring, store.guard());
  admit_all(move, store);
  for (const auto& [server, sighting] : move.sightings()) {
    if (sighting.error || sighting.state.is_replica) {
      check_member(store, server, sighting, findings);
    } else if (!is_guarded(sighting.state)) {
      move.connect()->share_code(usable, {server}, nullptr);
      move.run.note(fmt::format("{} had no epoch, and was admitted as it is.", server));
    }
  }
  findings.refuse();
}

/// The latest epoch on the servers that the store does not have; empty if there is none.
std::optional<StoredEpoch> epoch_ahead(const GuardedStore& store, const Sightings& sightings) {
  std::optional<StoredEpoch> newest;
  const auto rank = [](const StoredEpoch& epoch) {
    return std::pair(epoch.number, epoch.fingerprint != has_left);
  };
  for (const auto& [server, sighting] : sightings) {
    if (sighting.state.epoch.empty()) continue;
    StoredEpoch epoch(sighting.state.epoch);
    if (store.is_guarded()) {
      const Epoch::Standing standing = store.epoch().standing(sighting.state.epoch);
      if (standing != Epoch::Standing::newer && standing != Epoch::Standing::rival) continue;
      // A server that left in this very epoch shows that there was another after it.
      if (standing == Epoch::Standing::rival && epoch.fingerprint == has_left) ++epoch.number;
    }
    if (!newest || rank(epoch) > rank(*newest)) newest = std::move(epoch);
  }
  return newest;
}

/// The ring of that epoch, or else the first that is known of those after it.
std::optional<Cluster> ring_of(const StoredEpoch& wanted, const Move& move,
                               const Sightings& sightings, std::vector<Cluster> known) {
  // The servers' own come first, as the history may hold edits by hand.
  for (const auto& [server, sighting] : sightings) {
    try {
      if (const auto kept = sighting.error ? std::nullopt : kept_ring(*move.connect(), server))
        known.insert(known.begin(), parse_cluster(kept->text));
    } catch (const Error&) {
      continue;
    }
  }
  const Cluster* best = nullptr;
  for (const Cluster& ring : known) {
    if (!ring.guard || ring.guard->fleet != wanted.fleet || ring.guard->epoch < wanted.number)
      continue;
    if (ring.guard->epoch == wanted.number && wanted.fingerprint != has_left &&
        fingerprint(ring) != wanted.fingerprint)
      continue;
    if (best == nullptr || ring.guard->epoch < best->guard->epoch) best = &ring;
  }
  return best != nullptr ? std::optional(*best) : std::nullopt;
}

/// A snapshot from before the guard was ended gives one server its epoch back. The store is then
/// right, and that epoch's ring would leave the other servers' keys where no client looks.
void check_guard_lives(RingStore& source, const GuardedStore& store, const Move& move,
                       const Cluster& ring, Findings& findings) {
  const auto has_an_epoch = [](const auto& each) { return !each.second.state.epoch.empty(); };
  if (store.is_guarded() || std::ranges::all_of(move.sightings(), has_an_epoch) ||
      !was_ended(source, ring.guard->fleet).value_or(false))
    return;
  findings.add(store.name(),
               fmt::format("its history shows the guard being ended, so a server that has epoch {} "
                           "seems to have missed that, or gone back to a snapshot",
                           ring.guard->epoch));
  findings.way("To keep the store's ring, and take that epoch off the server",
               {{Term::guard, store.name(), Term::off, Term::force}});
  findings.last_way("If the store was rolled back all the same",
                    {{Term::guard, store.name(), Term::restore, Term::force}});
}

void restore(Run& run, RingStore& source, GuardedStore& store, const std::optional<Cluster>& copy,
             const std::string& address) {
  std::vector<Cluster> known = guarded_history(source);
  std::unique_ptr<Move> move = store.look(run);
  Findings findings;
  Sightings extra;
  if (!address.empty()) {
    extra = look_at(run, move->backend, {address});
    if (extra.at(address).error) throw Error(*extra.at(address).error);
  }
  const auto asked = [&] {
    Sightings all = move->sightings();
    all.insert(extra.begin(), extra.end());
    return all;
  };
  // A ring with no guard can have a history of its own, and still not be the fleet's store.
  if ((store.is_plain_file() || known.empty()) && !run.options().force &&
      epoch_ahead(store, asked()))
    check_copy(store, move->backend, asked(), findings);
  findings.refuse();
  if (copy) known.push_back(*copy);
  const Cluster found = store.ring().cluster();
  // Notes are not shown with a refusal.
  const auto refuse = [&] {
    if (!findings.empty() && store.ring().cluster() != found)
      findings.add(store.name(),
                   fmt::format("it now has the ring of epoch {}", store.guard().epoch));
    findings.refuse();
  };
  // Servers that have left know only the rings up to their leaving, so it may take several steps.
  while (const std::optional<StoredEpoch> ahead = epoch_ahead(store, asked())) {
    const std::optional<Cluster> ring = ring_of(*ahead, *move, asked(), known);
    if (!ring || *ring == store.ring().cluster()) {
      findings.add(store.name(),
                   fmt::format("neither its history nor its servers have the ring of epoch {}",
                               ahead->number));
      findings.way(
          "If a client's copy, or the file that the last migration was run on, has that epoch",
          {{Term::guard, store.name(), "RING", Term::restore}});
      findings.way(
          "Otherwise, with the clients stopped, end the guard; then publish the ring that the keys "
          "are on, and guard it again",
          {{Term::guard, store.name(), Term::off, Term::force}});
      return refuse();
    }
    if (!run.options().force) check_guard_lives(source, store, *move, *ring, findings);
    refuse();
    store.publish(*ring);
    run.note(fmt::format("The store was given the ring of epoch {}, in phase {}.",
                         ring->guard->epoch, to_string(ring->guard->phase)));
    move = store.look(run);
  }
  if (!store.is_guarded()) return run.note("Neither has a guard.");
  // This makes a file a store, and tells the servers where that now is.
  if (run.options().force) store.publish(*move, store.ring().cluster(), store.guard());
  check_store(store, move->backend, move->sightings(), findings);
  refuse();
  for (const auto& [server, sighting] : move->sightings())
    check_member(store, server, sighting, findings);
  refuse();
}

void unguard(Run& run, RingStore& source, GuardedStore& store) {
  const std::unique_ptr<Move> move = store.look(run);
  const Request again{Term::guard, store.name(), Term::off};
  Findings findings;
  if (store.is_guarded()) {
    if (store.is_plain_file()) check_copy(store, move->backend, move->sightings(), findings);
    findings.refuse();
    check_store(store, move->backend, move->sightings(), findings);
  } else {
    check_unguarded(source, store, *move, findings);
  }
  const bool is_moving = store.is_guarded() && store.phase() != Phase::stable;
  if (is_moving && findings.empty()) {
    findings.add(store.name(), "a migration is under way");
    findings.way("To finish it first", {store.resume_command(), again});
  }
  for (const auto& [server, sighting] : move->sightings()) {
    if (!sighting.error || !findings.empty()) continue;
    findings.add(*sighting.error);
    findings.way("Once it is back", {again});
    findings.way("To go on without it", {again + force_flag});
  }
  if (!run.options().force) findings.refuse();
  // First, so that a run that is cut short leaves no guarded ring with a server that clients
  // refuse.
  const std::string fleet = store.is_guarded() ? store.guard().fleet : "";
  if (store.is_guarded()) store.publish(*move, store.ring().cluster(), std::nullopt);
  for (const auto& [server, sighting] : move->sightings()) {
    if (sighting.error || sighting.state.is_replica) {
      run.note(fmt::format("{} may still have its epoch. If it comes back, run this command again.",
                           server));
    } else if (!sighting.state.epoch.empty() &&
               (fleet.empty() || StoredEpoch(sighting.state.epoch).fleet == fleet)) {
      erase_migration(*move, server);
      move->connect()->erase(server, move->backend.home, std::array{ring_key, epoch_key});
    }
  }
  if (is_moving) {
    run.note(
        "The migration was left half done. No key was deleted, but those that it had not copied "
        "are on their old servers only, where clients of this ring will not find them.");
  }
}

}  // namespace
}  // namespace detail

MigrationSummary guard_fleet(RingStore& store, const ServerOptions& servers,
                             const GuardOptions& options) {
  return detail::run_guard(
      store, servers, options, {}, [&](detail::Run& run, detail::GuardedStore& guarded) {
        Cluster ring = guarded.ring().cluster();
        const bool is_memcached = ring.backend == "memcached";
        ring.data = options.data.value_or(is_memcached ? Data::cache : ring.data);
        if (is_memcached && ring.data != Data::cache)
          throw Error(
              ErrorCode::invalid,
              guarded.name() + ": memcached evicts keys, so it can be guarded only as a cache");
        if (guarded.is_guarded() && guarded.phase() != Phase::stable &&
            ring != guarded.ring().cluster()) {
          detail::Findings findings;
          findings.add(guarded.name(), "its `data` cannot change while a migration is under way");
          findings.way("To finish it first", {guarded.resume_command()});
          findings.raise();
        }
        const std::unique_ptr<detail::Move> move =
            guarded.look(run, guarded.from(), Placement(ring));
        guarded.is_guarded() ? detail::renew_guard(guarded, *move, ring)
                             : detail::begin_guard(store, guarded, *move, ring);
      });
}

MigrationSummary restore_store(RingStore& store, const ServerOptions& servers,
                               const std::optional<Cluster>& copy, const GuardOptions& options) {
  Request flags{Term::restore};
  if (!options.address.empty()) flags.insert(flags.end(), {Term::address, options.address});
  return detail::run_guard(store, servers, options, flags,
                           [&](detail::Run& run, detail::GuardedStore& guarded) {
                             detail::restore(run, store, guarded, copy, options.address);
                           });
}

MigrationSummary unguard_fleet(RingStore& store, const ServerOptions& servers, bool force) {
  return detail::run_guard(store, servers, {.force = force}, {Term::off},
                           [&](detail::Run& run, detail::GuardedStore& guarded) {
                             detail::unguard(run, store, guarded);
                           });
}

}  // namespace keywheel
