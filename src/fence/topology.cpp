#include "fence/topology.hpp"

#include <keywheel/error.hpp>

namespace keywheel::detail {

Topology::Topology(const Placement& ring)
    : phase(ring.cluster().guard ? ring.cluster().guard->phase : Phase::stable),
      epoch(ring.cluster(), ring.fingerprint()),
      change(phase == Phase::stable ? ring : Placement(*ring.cluster().guard->from), ring) {
  if (ring.cluster().backend == "memcached")
    throw Error(ErrorCode::invalid,
                "backend: the ring's servers are memcached, not Redis or Valkey");
}

}  // namespace keywheel::detail
