#include "client/topology.hpp"

#include <keywheel/error.hpp>

namespace keywheel::detail {
namespace {

const Guard& guard_of(const Placement& ring) {
  if (!ring.cluster().guard)
    throw Error(ErrorCode::invalid, "the fleet is not guarded; run `keywheel guard` on its store");
  return *ring.cluster().guard;
}

}  // namespace

Topology::Topology(const Placement& ring)
    : phase(guard_of(ring).phase),
      epoch(ring.cluster(), ring.fingerprint()),
      change(guard_of(ring).from ? Placement(*guard_of(ring).from) : ring, ring) {}

}  // namespace keywheel::detail
