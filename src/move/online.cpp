// The phases of an online migration. Each is published before its work begins, so the store alone
// says where to carry on.

#include <fmt/core.h>

#include "move/dormant_keys.hpp"
#include "move/online_steps.hpp"
#include "move/redis_preflight.hpp"
#include "move/stopped_steps.hpp"
#include "move/stored_fleet.hpp"

namespace keywheel {
namespace {

using detail::Change;
using detail::Run;
using detail::StoredFleet;
using detail::Topology;

/// Publishes `ring` in the next epoch, with keys leaving `from`.
void enter(StoredFleet& fleet, Phase phase, const Cluster& ring, Cluster from) {
  from.guard.reset();
  fleet.publish(ring, Guard{fleet.guard().fleet, fleet.guard().epoch + 1, phase,
                            std::make_shared<const Cluster>(std::move(from))});
}

/// Behind the fence, so that a delete that arrives late cannot remove a copy.
void delete_dormant_keys(Run& run, const Change& change, detail::Backend& backend,
                         const detail::Epoch& epoch) {
  visit_dormant_keys(run, change, backend, [&](detail::Fleet&, const std::string& target) {
    const auto links = std::make_shared<detail::Links>(run.options().servers);
    return [&run, &epoch, &target, links](int database, detail::Words keys) {
      delete_fenced(run, *links, epoch, target, database, keys);
    };
  });
}

void preflight(Run& run, const Topology& stable, const Placement& next) {
  const Change change(stable.change.to(), next);
  detail::Links links(run.options().servers);
  check_servers(links, change, /*guarded=*/true);
  for (const std::string& server : stable.change.servers())
    retrying(links, [&] { stable.epoch.raise(links.to(server)); });
  check_payloads(links, change);
  try {
    check_payloads(links, Change(next, stable.change.to()));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid) throw;
    run.note(fmt::format("This migration cannot be reverted: {}.", error.what()));
  }
  // Joining servers get an epoch only once they have passed, or so that strays can be deleted
  // behind it.
  const auto admit_all = [&] {
    for (const std::string& server : change.servers())
      retrying(links, [&] { stable.epoch.admit(links.to(server)); });
  };
  const auto backend =
      detail::backend_of(change.from().cluster(), change.to().cluster(), run.options().servers);
  if (run.options().delete_strays) {
    admit_all();
    delete_dormant_keys(run, change, *backend, stable.epoch);
  } else {
    refuse_dormant_keys(run, change, *backend);
  }
  detail::StoppedSteps(run, change, *backend, /*report_strays=*/false).check_room();
  admit_all();
  // A mark left by a migration that was abandoned would stop its key from being copied.
  delete_marks(links, stable.epoch, change.servers());
}

/// Runs the published phase and those after it, until the fleet is stable or a key fails.
void carry_on(Run& run, StoredFleet& fleet) {
  detail::LeavingKeys leaving;
  const Phase phase = fleet.guard().phase;
  if (phase == Phase::move || phase == Phase::revert) {
    if (phase == Phase::move) {
      leaving = copy_forward(run, Topology(fleet.ring()));
    } else {
      copy_back(run, Topology(fleet.ring()));
    }
    if (run.any_failed()) {
      run.note(
          "Nothing was deleted, and clients go on working. Mend the cause and run the command "
          "again.");
      return;
    }
    enter(fleet, phase == Phase::move ? Phase::clean : Phase::revert_clean, fleet.ring().cluster(),
          *fleet.guard().from);
  }
  clean(run, Topology(fleet.ring()), leaving);
  // Servers that have left stay an epoch behind, which tells them from a member's replica.
  fleet.publish(fleet.ring().cluster(), Guard{fleet.guard().fleet, fleet.guard().epoch + 1});
  detail::Links links(run.options().servers);
  raise_all(links, Topology(fleet.ring()));
}

MigrationSummary run_online(RingStore& store, const MigrationOptions& options,
                            const std::function<void(Run&, StoredFleet&)>& job) {
  StoredFleet fleet(store);
  try {
    return Run::of(options, [&](Run& run) { job(run, fleet); });
  } catch (const detail::StaleEpoch& stale) {
    throw stale.error();
  }
}

}  // namespace

MigrationSummary migrate_online(RingStore& store, const Cluster& next,
                                const MigrationOptions& options) {
  const Placement wanted(next);
  return run_online(store, options, [&](Run& run, StoredFleet& fleet) {
    const Phase phase = fleet.guard().phase;
    if (phase == Phase::revert)
      throw Error(
          ErrorCode::conflict,
          store.location() + ": a revert is under way; run it again with --revert to finish it");
    if (phase == Phase::move && !detail::place_alike(fleet.ring(), wanted)) {
      throw Error(ErrorCode::conflict, store.location() +
                                           ": a migration to another ring is under way; finish it "
                                           "with `keywheel migrate STORE STORE`, or use --revert");
    }
    if (phase != Phase::stable) carry_on(run, fleet);
    if (detail::place_alike(fleet.ring(), wanted)) {
      if (phase == Phase::stable) run.note("The fleet is already on that ring.");
      return;
    }
    preflight(run, Topology(fleet.ring()), wanted);
    enter(fleet, Phase::move, wanted.cluster(), fleet.ring().cluster());
    carry_on(run, fleet);
  });
}

MigrationSummary revert_online(RingStore& store, const MigrationOptions& options) {
  return run_online(store, options, [&](Run& run, StoredFleet& fleet) {
    const Phase phase = fleet.guard().phase;
    if (phase == Phase::stable || phase == Phase::clean) {
      throw Error(ErrorCode::conflict,
                  store.location() +
                      (phase == Phase::stable ? ": no migration is under way"
                                              : ": the old copies are already being deleted") +
                      "; to go back, migrate to the old ring, which `keywheel history` lists");
    }
    if (phase == Phase::move) {
      const Topology moving(fleet.ring());
      detail::Links links(options.servers);
      check_payloads(links, Change(moving.change.to(), moving.change.from()));
      enter(fleet, Phase::revert, moving.change.from().cluster(), fleet.ring().cluster());
    }
    carry_on(run, fleet);
  });
}

}  // namespace keywheel
