#pragma once

// Changing the ring that a store's clients use, safely. Link keywheel::store.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include <keywheel/placement.hpp>
#include <keywheel/plan.hpp>
#include <keywheel/store.hpp>

namespace keywheel {

/// A valid ring that is not safe to publish. Nothing was stored.
class PublishRefused : public Error {
 public:
  enum class Reason : std::uint8_t {
    no_usable_node,   ///< PublishOptions::force lifts this one,
    moves_too_much,   ///< and this one.
    migrating,        ///< A migration is under way. The code is ErrorCode::conflict.
    guarded,          ///< A guarded fleet's keys would belong elsewhere, or its guard would change.
    guard_database,   ///< The database that holds the guard would no longer be the lowest.
    outdated_client,  ///< A listed client cannot read the ring's format.
  };

  PublishRefused(Reason reason, const std::string& message)
      : Error(reason == Reason::migrating ? ErrorCode::conflict : ErrorCode::invalid, message),
        reason_(reason) {}

  [[nodiscard]] Reason reason() const noexcept { return reason_; }

 private:
  Reason reason_;
};

struct PublishOptions {
  /// Takes a ring with no usable node, or one that moves over 5% of keys to another server and
  /// more than twice the least possible.
  bool force = false;
  /// Refuses the same rings, and stores nothing.
  bool dry_run = false;
  /// Throws ErrorCode::conflict unless the store is at this version; 0 for an empty store.
  std::optional<std::uint64_t> if_version{};
  /// Is shown the plan before it is judged, once for each attempt. If it throws, nothing is stored.
  std::function<void(const Placement& next, const Plan& plan)> on_plan{};
  /// Is told if the store's newest document is one that no client takes.
  ProblemHandler on_problem{};
};

struct Publication {
  /// False after a dry run, and if the store held that ring already.
  bool published = false;
  /// The store's, afterwards; 0 if it is empty.
  std::uint64_t version = 0;
  Placement ring;
  /// From the ring that was replaced.
  Plan plan{};
};

/// Replaces the ring that clients are serving, which past a bad document is the last good one. The
/// store's guard is kept, whatever `ring` says. Throws PublishRefused; Error if the ring is not
/// valid or has a malformed address; and ErrorCode::conflict if someone else publishes meanwhile.
Publication publish_ring(RingStore& store, const Cluster& ring, const PublishOptions& options = {});

/// The same for an edit of the newest ring. If someone else publishes meanwhile, `edit` is called
/// again on their ring, so that concurrent edits all take effect.
Publication publish_edit(RingStore& store, const std::function<void(Cluster&)>& edit,
                         const PublishOptions& options = {});

/// `next` with the guard of `current`, normalized. Throws PublishRefused if putting it in the place
/// of `current` would move a guarded fleet's keys.
[[nodiscard]] Cluster publishable(const Cluster& current, Cluster next);

}  // namespace keywheel
