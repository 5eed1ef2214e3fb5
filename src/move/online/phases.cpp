// The phases of an online migration. Each is published before its work begins, so the store says
// where to carry on; the servers' records say how far their data can be trusted.

#include "move/online/phases.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "move/online/cache_phases.hpp"
#include "move/online/copy_phase.hpp"
#include "move/online/diagnosis.hpp"
#include "move/online/epochs.hpp"
#include "move/online/persistence.hpp"
#include "move/redis/servers.hpp"
#include "move/sweep.hpp"
#include "store/publish_rules.hpp"

namespace keywheel {
namespace detail {
namespace {

constexpr AuditRules clean_rules{.sees_removals = false, .assumes_unchanged = true};

/// Preflight checks this too, but a name may have come to lead elsewhere since.
void check_names(const Move& move, const GuardedStore& store, Findings& findings) {
  // Two memcached servers can have one `boot`, and a cache may lose keys.
  if (move.backend.is_memcached) return;
  std::map<std::string_view, std::string> by_boot;
  for (const auto& [server, sighting] : move.sightings()) {
    const auto [other, is_new] = by_boot.emplace(sighting.state.boot, server);
    if (is_new) continue;
    findings.add(two_names(server, other->second));
    findings.way("Once each address leads to its own server again", {store.resume_command()});
  }
}

/// Looks at the fleet, refuses it unless it is sound, and raises its epochs.
std::unique_ptr<Move> open(Run& run, const GuardedStore& store) {
  std::unique_ptr<Move> move = store.look(run);
  Findings findings;
  check_store(store, move->backend, move->sightings(), findings);
  findings.refuse();
  for (const auto& [server, sighting] : move->sightings())
    check_member(store, server, sighting, findings);
  findings.refuse();
  check_names(*move, store, findings);
  findings.refuse();
  admit_all(*move, store);
  move->measure_load();
  return move;
}

void refuse_doubts(const Move& move, const GuardedStore& store, const Audit& found) {
  Findings findings;
  explain(move, found, findings);
  offer_ways_forward(move, found, store.resume_command(), findings);
  findings.refuse();
}

/// For a Clean that another command began.
Audit audit_again(const Move& move, const GuardedStore& store, const Ledger& ledger) {
  Audit found = audit(move, Side::originals, ledger, clean_rules);
  if (move.run.options().refill && !found.doubts.empty()) {
    refill(move, found);
    found = audit(move, Side::originals, ledger, clean_rules);
  }
  if (!move.run.options().force) refuse_doubts(move, store, found);
  return found;
}

/// Runs the published phase and those after it, until the fleet is stable or a key fails.
void carry_on(Move& move, GuardedStore& store, std::optional<Listing> listing = {}) {
  if (move.is_cache) return finish_cache_move(move, store);
  const MigrationOptions& options = move.run.options();
  Ledger ledger;
  std::optional<Audit> found;
  if (const Phase phase = store.phase(); phase == Phase::move || phase == Phase::revert) {
    found = copy_phase(move, store, std::move(listing), ledger);
    if (!found) return;
    store.enter(move, phase == Phase::move ? Phase::clean : Phase::revert_clean,
                store.ring().cluster(), store.from().cluster());
    admit_all(move, store);
  } else {
    ledger = load_ledger(move);
    found = audit_again(move, store, ledger);
  }
  refuse_doubts(move, store,
                sweep(move, std::move(*found), ledger, clean_rules, options.force,
                      options.force && options.delete_strays));
  become_stable(move, store);
}

/// Why the targets could not give the keys back, if so.
std::string obstacle_to_revert(const Move& move) {
  RedisServers servers(move.backend);
  for (const auto& [source, targets] : move.change.flows()) {
    for (const auto& [target, part] : targets) {
      const std::string cause = servers.try_restore(target, source, move.backend.home, epoch_key);
      if (!cause.empty()) return fmt::format("{}: {}", source, cause);
    }
    servers.forget(source);
  }
  return "";
}

void begin(Run& run, GuardedStore& store, const Placement& next) {
  const std::unique_ptr<Move> looked = store.look(run, store.ring(), next);
  Move& move = *looked;
  move.measure_load();
  Findings findings;
  std::optional<Listing> listing = preflight_online(move, store, /*is_dry_run=*/false, findings);
  findings.refuse();
  if (move.is_cache) {
    begin_cache_move(move, store, listing->arrived);
    return finish_cache_move(move, store);
  }
  for (const std::string& server : move.change.servers()) {
    set_epoch(move, server, store.epoch().text());
    // A mark left by a migration that was abandoned would stop its key from being copied.
    erase_migration(move, server);
  }
  if (const std::string cause = obstacle_to_revert(move); !cause.empty())
    run.note(fmt::format("This migration cannot be reverted. {}.", cause));
  erase_dormant_keys(move, listing->arrived);
  move.connect()->share_code(move.sources, move.targets, nullptr);
  // Before any client can use a target, so that every snapshot of it from then on has a record.
  begin_online_attempt(move, /*goes_on=*/false);
  store.enter(move, Phase::move, next.cluster(), store.ring().cluster());
  admit_all(move, store);
  carry_on(move, store, std::move(listing));
}

void revert(Run& run, GuardedStore& store) {
  const Phase phase = store.phase();
  std::unique_ptr<Move> move = open(run, store);
  Findings findings;
  if (phase == Phase::stable || phase == Phase::clean) {
    findings.add(store.name(),
                 std::string(phase == Phase::stable ? "no migration is under way"
                                                    : "the old copies are already being deleted") +
                     "; to go back, migrate to the old ring, which the store's history has");
    if (phase == Phase::clean)
      findings.way("First, to finish this migration", {store.resume_command()});
    findings.raise();
  }
  if (phase == Phase::move && move->is_cache) {
    turn_cache_back(*move, store);
    move = open(run, store);
  } else if (phase == Phase::move) {
    if (const std::string cause = obstacle_to_revert(*move); !cause.empty()) {
      findings.add(Error(ErrorCode::invalid, cause));
      findings.way("To finish the migration instead", {store.resume_command()});
      findings.raise();
    }
    run.discarded(count_keys(
        written_on_both_sides(*move, store, run.options().force && run.options().delete_strays)));
    for (const std::string& target : move->targets) {
      if (move->evicted(move->state(target)) > 0)
        run.note(target + " has evicted keys. Those that clients had used there stay gone.");
    }
    // No snapshot from now on may pass for that of a server with all its keys.
    begin_online_attempt(*move, /*goes_on=*/true);
    give_back_lost_keys(*move);
    if (run.any_failed()) return;
    store.enter(*move, Phase::revert, store.from().cluster(), store.ring().cluster());
    move = open(run, store);
  }
  carry_on(*move, store);
}

}  // namespace

Placement successor(const GuardedStore& store, Cluster next) {
  const Cluster& current = store.ring().cluster();
  if (next.databases.empty()) next.databases = current.databases;
  if (current.data == Data::cache) next.data = Data::cache;
  check_home_database(current, next);
  return Placement(std::move(next));
}

std::optional<Listing> preflight_online(Move& move, const GuardedStore& store, bool is_dry_run,
                                        Findings& findings) {
  Sightings members = move.sightings();
  std::erase_if(members,
                [&](const auto& each) { return node_at(store.ring(), each.first).empty(); });
  check_store(store, move.backend, members, findings);
  if (findings.empty() && !move.run.options().force) {
    check_store(store, move.backend, move.sightings(), findings);
    if (!findings.empty())
      findings.last_way(
          "If the fleet has gone on without that server since, and it is to join anew",
          {move.command() + force_flag});
  }
  if (!findings.empty()) return std::nullopt;
  for (const auto& [server, sighting] : move.sightings()) {
    if (!node_at(store.ring(), server).empty()) {
      check_member(store, server, sighting, findings);
    } else if (sighting.error) {
      findings.add(*sighting.error);
    } else if (is_guarded(sighting.state) && !move.run.options().force &&
               store.epoch().standing(sighting.state.epoch) == Epoch::Standing::foreign) {
      findings.add(server, "it belongs to another guarded fleet");
      findings.last_way("If that fleet is gone", {move.command() + force_flag});
    }
  }
  // Before the servers are watched, as a client may raise an epoch at any time.
  if (findings.empty() && !is_dry_run) admit_all(move, store);
  try {
    store.check_readers(move.change.to().cluster());
  } catch (const PublishRefused& refusal) {
    findings.add(refusal);
    findings.last_way(
        "To keep to what those clients can read",
        {{Term::set, move.run.options().next_name, Term::databases, "all", Term::data, "durable"},
         move.command()});
  }
  std::optional<Listing> listing = preflight(move, {.is_dry_run = is_dry_run}, findings);
  findings.default_way("Once that is mended", {move.command()});
  return listing;
}

void migrate(Run& run, GuardedStore& store, const Cluster& next) {
  const Phase phase = store.phase();
  const Placement wanted = successor(store, next);
  const bool is_there = place_alike(store.ring(), wanted);
  if (phase == Phase::stable && !is_there) return begin(run, store, wanted);
  const std::unique_ptr<Move> move = open(run, store);
  if (phase == Phase::stable) {
    for (const std::string& server : store.servers()) erase_migration(*move, server);
    tidy_strays(*move);
    return run.note("The fleet is already on that ring.");
  }
  if (!is_there && (phase == Phase::move || phase == Phase::revert)) {
    Findings findings;
    findings.add(store.name(), phase == Phase::move ? "a migration to another ring is under way"
                                                    : "a revert is under way");
    findings.way("To finish it", {store.resume_command()});
    if (phase == Phase::move)
      findings.way("To take it back", {{Term::migrate, store.name(), Term::revert}});
    findings.raise();
  }
  carry_on(*move, store);
  if (!is_there && !run.any_failed()) begin(run, store, wanted);
}

}  // namespace detail

MigrationSummary migrate_online(RingStore& store, const Cluster& next,
                                const MigrationOptions& options) {
  return detail::run_online(
      store, options, {Term::migrate, store.location(), options.next_name},
      [&](detail::Run& run, detail::GuardedStore& guarded) {
        guarded.check_guarded(options.next_name);
        std::vector<std::string> servers = guarded.servers();
        for (const Node& node : next.nodes) {
          if (node.weight > 0 && std::ranges::count(servers, node.endpoint()) == 0)
            servers.push_back(node.endpoint());
        }
        outlasting_restarts(run, guarded, servers, [&] { migrate(run, guarded, next); });
      });
}

MigrationSummary revert_online(RingStore& store, const MigrationOptions& options) {
  return detail::run_online(store, options, {Term::migrate, store.location(), Term::revert},
                            [](detail::Run& run, detail::GuardedStore& guarded) {
                              const bool was_stable = guarded.phase() == Phase::stable;
                              outlasting_restarts(run, guarded, guarded.servers(), [&] {
                                // A first try may have got as far as the last phase.
                                !was_stable&& guarded.phase() == Phase::stable
                                    ? migrate(run, guarded, guarded.ring().cluster())
                                    : detail::revert(run, guarded);
                              });
                            });
}

}  // namespace keywheel
