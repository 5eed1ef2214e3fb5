#pragma once

#include <keywheel/placement.hpp>
#include <keywheel/store.hpp>

namespace keywheel::detail {

/// A store's ring, as read once and then as published from here. A publish fails if anyone else has
/// made one.
class StoredFleet {
 public:
  /// Throws Error if the store has no valid ring, or its backend is memcached.
  explicit StoredFleet(RingStore& store);

  [[nodiscard]] const Placement& ring() const noexcept { return ring_; }
  /// Throws Error, explaining both ways to migrate, if there is none.
  [[nodiscard]] const Guard& guard() const;

  /// Publishes `cluster` with `guard` in place of its own.
  void publish(Cluster cluster, std::optional<Guard> guard);

 private:
  RingStore& store_;
  Revision revision_;
  Placement ring_;
};

/// Whether every key has the same server under both.
[[nodiscard]] bool place_alike(const Placement& a, const Placement& b);

}  // namespace keywheel::detail
