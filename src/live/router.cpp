#include <keywheel/router.hpp>

#include <utility>

namespace keywheel {
namespace {

const Placement* previous_of(const Snapshot& snapshot) {
  return snapshot.previous ? &snapshot.previous->placement() : nullptr;
}

/// The ring that a guarded ring's keys are leaving, while they are moving. `serving` is shared if
/// it is that ring, which saves building its table again.
std::optional<Placement> ring_being_left(const Guard& guard, const Placement& serving) {
  if (guard.phase != Phase::move && guard.phase != Phase::revert) return std::nullopt;
  Cluster unguarded = serving.cluster();
  unguarded.guard.reset();
  return unguarded == *guard.from ? serving : Placement(*guard.from);
}

}  // namespace

Router::Router() { publish(Placement(Cluster{}), nullptr, 0, {}); }

Router::Router(Cluster cluster) : Router() { update(std::move(cluster)); }

std::shared_ptr<const Snapshot> Router::snapshot() const {
  return published_.with_cached(
      [](const std::shared_ptr<const Snapshot>& newest) { return newest; });
}

Route Router::route(std::string_view key) const {
  Route route{.snapshot = snapshot()};
  route.owner = route.snapshot->current.owner(key);
  if (route.snapshot->previous) {
    const Node* before = route.snapshot->previous->owner(key);
    // A guarded ring's data goes by server, so there a key moves when the address differs.
    const bool by_server = route.snapshot->current.placement().cluster().guard.has_value();
    const bool same = before != nullptr && route.owner != nullptr &&
                      (by_server ? before->endpoint() == route.owner->endpoint()
                                 : before->name == route.owner->name);
    route.previous = same ? nullptr : before;
  }
  return route;
}

void Router::update(Cluster cluster) { update(Placement(std::move(cluster))); }

void Router::update(const Placement& placement) {
  const std::lock_guard lock(writing_);
  change_to(placement, published_.latest()->version + 1);
}

bool Router::update(const Placement& placement, std::uint64_t version) {
  const std::lock_guard lock(writing_);
  if (version <= published_.latest()->version) return false;
  change_to(placement, version);
  return true;
}

void Router::change_to(const Placement& placement, std::uint64_t version) {
  const auto last = published_.latest();
  const Placement& old = last->current.placement();
  if (const std::optional<Guard>& guard = placement.cluster().guard) {
    const std::optional<Placement> from = ring_being_left(*guard, old);
    publish(placement, from ? &*from : nullptr, version, down_);
    return;
  }
  const bool moves_keys = last->version > 0 && old.fingerprint() != placement.fingerprint();
  // A migration does not outlast its guard.
  const Placement* kept = old.cluster().guard ? nullptr : previous_of(*last);
  publish(placement, moves_keys ? &old : kept, version, down_);
}

void Router::finish_change() {
  const std::lock_guard lock(writing_);
  const auto last = published_.latest();
  if (last->current.placement().cluster().guard) return;
  publish(last->current.placement(), nullptr, last->version, down_);
}

bool Router::mark(std::string_view name, bool down) {
  const std::lock_guard lock(writing_);
  const auto last = published_.latest();
  const Placement* previous = previous_of(*last);
  const bool listed = last->current.placement().cluster().find(name) != no_node ||
                      (previous != nullptr && previous->cluster().find(name) != no_node);
  if (!listed) return false;
  if (down_.contains(name) == down) return true;
  NodeNames marked = down_;
  if (down) {
    marked.emplace(name);
  } else {
    marked.erase(std::string(name));
  }
  publish(last->current.placement(), previous, last->version, marked);
  return true;
}

void Router::publish(const Placement& current, const Placement* previous, std::uint64_t version,
                     const NodeNames& down) {
  auto next = std::make_shared<Snapshot>(Snapshot{Failover(current, down), std::nullopt, version});
  if (previous != nullptr) next->previous.emplace(*previous, down);

  NodeNames still_listed;
  for (const Placement* placement : {&current, previous}) {
    if (placement == nullptr) continue;
    for (const Node& node : placement->cluster().nodes) {
      if (down.contains(node.name)) still_listed.insert(node.name);
    }
  }
  down_ = std::move(still_listed);
  published_.publish(std::move(next));
}

}  // namespace keywheel
