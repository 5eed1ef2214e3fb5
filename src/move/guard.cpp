// Putting a fleet under guard, and keeping other publishes from going round it.

#include <random>

#include <fmt/core.h>

#include <keywheel/migration.hpp>

#include "core/text.hpp"
#include "move/online_steps.hpp"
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

bool fail_over(RingStore& store, const ServerOptions& options, const std::string& node,
               const std::string& address) {
  detail::StoredFleet fleet(store);
  Guard guard = fleet.guard();
  Cluster ring = fleet.ring().cluster();
  Cluster from = guard.from ? *guard.from : Cluster{};
  const Cluster& listing = ring.find(node) != no_node ? ring : from;
  if (listing.find(node) == no_node)
    throw Error(ErrorCode::not_found, "there is no node " + detail::quoted(node));
  const std::string old_address = listing.nodes[listing.find(node)].endpoint();
  for (Cluster* cluster : {&ring, &from}) {
    for (Node& listed : cluster->nodes) {
      if (listed.endpoint() == old_address) listed.address = address;
    }
  }
  if (fingerprint(ring) != fleet.ring().fingerprint()) {
    throw Error(ErrorCode::invalid,
                "node " + detail::quoted(node) +
                    ": this scheme hashes its address, so a new one would move keys");
  }

  const detail::Topology before(fleet.ring());
  const std::vector<std::string> members = before.change.servers();
  detail::Links links(options);
  const bool is_heir =
      !std::binary_search(members.begin(), members.end(), address) &&
      links.to(address).call({"GET", detail::epoch_key}).text == before.epoch.text() &&
      detail::ServerInfo::of(links, address).text("role") == "master";
  if (!is_heir)
    throw Error(
        ErrorCode::invalid,
        address + ": it is not an up-to-date replica of this fleet that has been made a primary");

  ++guard.epoch;
  if (guard.from) guard.from = std::make_shared<const Cluster>(std::move(from));
  fleet.publish(std::move(ring), std::move(guard));
  const detail::Topology after(fleet.ring());
  bool fenced = true;
  try {
    try {
      after.epoch.raise(links.to(old_address));
    } catch (const Error&) {
      fenced = false;
    }
    raise_all(links, after);
  } catch (const detail::StaleEpoch& stale) {
    throw stale.error();
  }
  return fenced;
}

Cluster publishable(const Cluster& current, Cluster next) {
  next.guard = current.guard;
  next = normalized(std::move(next));
  if (!current.guard || next == normalized(current)) return next;
  require_stable(*current.guard);
  if (!detail::place_alike(Placement(current), Placement(next))) {
    throw Error(ErrorCode::invalid,
                "the fleet is guarded, and this would change where keys belong without moving "
                "them; use `keywheel migrate`, "
                "or `keywheel guard --failover` for a replica that has taken over");
  }
  return next;
}

}  // namespace keywheel
