#pragma once

#include <keywheel/publish.hpp>

namespace keywheel::detail {

struct StoredRing {
  std::uint64_t version = 0;
  Cluster cluster{};
};

/// What clients are serving: past a bad or missing document, or a ring with no usable node, the
/// last good one. An empty cluster at version 0 if there is none. `problem` may be empty.
[[nodiscard]] StoredRing last_good(RingStore& store, const std::optional<Revision>& current,
                                   const ProblemHandler& problem);

/// Throws PublishRefused if `next` would keep its epochs in another database than `current`, which
/// is guarded.
void check_home_database(const Cluster& current, const Cluster& next);

/// The refusals of RingStore::publish that do not depend on the kind of store. Each store calls it
/// before it writes.
void check_publish(RingStore& store, std::string_view text,
                   const std::optional<Revision>& expected);

/// RingStore::publish without check_publish(), for a caller that has judged the ring itself:
/// publish_ring(), and the mover, which alone may change a guard.
std::uint64_t publish_judged(RingStore& store, std::string_view text,
                             const std::optional<Revision>& expected);

}  // namespace keywheel::detail
