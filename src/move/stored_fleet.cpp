#include "move/stored_fleet.hpp"

#include <keywheel/ring_file.hpp>

#include "client/change.hpp"

namespace keywheel::detail {

StoredFleet::StoredFleet(RingStore& store)
    : store_(store), revision_(newest_of(store)), ring_(cluster_of(store, revision_)) {
  if (ring_.cluster().backend == "memcached") {
    throw Error(ErrorCode::invalid, store.location() +
                                        ": memcached cannot fence a write, so it has no online "
                                        "migration; stop the writers and use --writers-stopped");
  }
}

const Guard& StoredFleet::guard() const {
  if (ring_.cluster().guard) return *ring_.cluster().guard;
  throw Error(ErrorCode::invalid,
              store_.location() +
                  ": the fleet is not guarded, so moving its keys now could lose writes. There are "
                  "two safe ways:\n"
                  "  online, if every writer uses keywheel's client: run `keywheel guard` once, "
                  "and then migrate;\n"
                  "  for any other client: stop the writers, migrate with --writers-stopped, "
                  "switch the clients, and run it with --finish");
}

void StoredFleet::publish(Cluster cluster, std::optional<Guard> guard) {
  cluster.guard = std::move(guard);
  const Placement next(std::move(cluster));
  std::string text = format_cluster(next.cluster());
  revision_ = {store_.publish(text, revision_), std::move(text)};
  ring_ = next;
}

bool place_alike(const Placement& a, const Placement& b) {
  return a.fingerprint() == b.fingerprint() && servers_of(a) == servers_of(b);
}

}  // namespace keywheel::detail
