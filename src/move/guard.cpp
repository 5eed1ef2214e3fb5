// Putting a fleet under guard, and keeping other publishes from going round it.

#include <random>

#include <fmt/core.h>

#include <keywheel/migration.hpp>

#include "client/topology.hpp"
#include "move/redis_preflight.hpp"
#include "move/stored_fleet.hpp"

namespace keywheel {
namespace {

void require_stable(const Guard& guard) {
  if (guard.phase == Phase::stable) return;
  throw Error(
      ErrorCode::conflict,
      "a migration is under way; run `keywheel migrate` again to finish it, or with --revert");
}

}  // namespace

void guard_fleet(RingStore& store, const ServerOptions& options) {
  detail::StoredFleet fleet(store);
  std::random_device random;
  const Guard guard = fleet.ring().cluster().guard.value_or(
      Guard{.fleet = fmt::format("{:08x}{:08x}", random(), random())});
  const detail::Change servers(fleet.ring(), guard.from ? Placement(*guard.from) : fleet.ring());
  const detail::Epoch epoch(guard, fleet.ring().fingerprint());
  detail::Links links(options);
  if (guard.phase == Phase::stable) detail::check_servers(links, servers, /*guarded=*/true);
  try {
    // The ring is published first, so that a run that is cut short leaves no epoch without an
    // owner.
    for (const std::string& server : servers.servers()) {
      detail::Link& link = links.to(server);
      const RedisReply stored = link.call({"GET", detail::epoch_key});
      if (stored.kind != RedisReply::Kind::nil) epoch.check(link, stored);
    }
    if (!fleet.ring().cluster().guard) fleet.publish(fleet.ring().cluster(), guard);
    for (const std::string& server : servers.servers()) epoch.admit(links.to(server));
  } catch (const detail::StaleEpoch& stale) {
    throw stale.error();
  }
}

void unguard_fleet(RingStore& store, const ServerOptions& options, bool force) {
  detail::StoredFleet fleet(store);
  if (!fleet.ring().cluster().guard) return;
  if (!force) require_stable(fleet.guard());
  detail::Links links(options);
  for (const std::string& server : detail::Topology(fleet.ring()).change.servers()) {
    try {
      for (const auto& entry : detail::ServerInfo::of(links, server).databases()) {
        links.to(server, entry.first)
            .call({"UNLINK", detail::epoch_key, detail::move_marks, detail::revert_marks});
      }
    } catch (const Error&) {
      if (!force) throw;
    }
  }
  fleet.publish(fleet.ring().cluster(), std::nullopt);
}

Cluster publishable(const Cluster& current, Cluster next) {
  next.guard = current.guard;
  next = normalized(std::move(next));
  if (!current.guard || next == normalized(current)) return next;
  require_stable(*current.guard);
  // A node may go to a new address, as after a failover: a server without the fleet's epoch is
  // never used.
  const std::vector<std::string> before = detail::servers_of(Placement(current));
  const std::vector<std::string> after = detail::servers_of(Placement(next));
  bool moves_keys = fingerprint(current) != fingerprint(next);
  for (std::size_t i = 0; i < after.size() && !moves_keys; ++i) {
    moves_keys =
        after[i] != before[i] && std::find(before.begin(), before.end(), after[i]) != before.end();
  }
  if (moves_keys) {
    throw Error(ErrorCode::invalid,
                "the fleet is guarded, and this would change where keys belong without moving "
                "them; use `keywheel migrate`");
  }
  return next;
}

}  // namespace keywheel
