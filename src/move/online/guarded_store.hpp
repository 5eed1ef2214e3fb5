#pragma once

#include <keywheel/store.hpp>

#include "fence/epoch.hpp"
#include "move/move.hpp"

namespace keywheel::detail {

/// Stands for the fingerprint in the epoch of a server that is no longer in its fleet. Late clients
/// still find a newer epoch there, and no command takes it for a member's replica.
inline constexpr std::string_view has_left = "left";

[[nodiscard]] bool is_guarded(const ServerState& state);

/// What a guarded server keeps under ring_key, from which a store that has fallen behind is mended.
struct KeptRing {
  std::string store;
  std::string text;
};
[[nodiscard]] std::optional<KeptRing> kept_ring(Servers& servers, const std::string& server);

/// The guarded rings in the store's history, the newest first.
[[nodiscard]] std::vector<Cluster> guarded_history(RingStore& store);

/// A store's ring, as read once and then as published from here. A publish fails if anyone else has
/// made one.
class GuardedStore {
 public:
  /// Throws Error if the store has no valid ring.
  explicit GuardedStore(RingStore& store);
  /// For one that is only to be read.
  GuardedStore(const Cluster& ring, std::string name);

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] const Placement& ring() const noexcept { return ring_; }
  /// The ring that keys are leaving; the same one when none are.
  [[nodiscard]] const Placement& from() const noexcept { return from_; }
  /// Those of both.
  [[nodiscard]] std::vector<std::string> servers() const;
  [[nodiscard]] bool is_guarded() const noexcept { return ring_.cluster().guard.has_value(); }
  /// If there is no guard, throws Error, explaining both ways to migrate to the ring named `next`.
  void check_guarded(const std::string& next) const;
  /// These throw Error if there is no guard.
  [[nodiscard]] const Guard& guard() const;
  [[nodiscard]] Phase phase() const { return guard().phase; }
  [[nodiscard]] Epoch epoch() const;
  /// Whether a server's older epoch is known to be from before this phase. A gap in the store's
  /// history is no sign of that.
  [[nodiscard]] bool has_changed_phase_since(const StoredEpoch& epoch) const;
  /// Whether it is a file that nothing was ever published to, as a pulled copy is.
  [[nodiscard]] bool is_plain_file() const;

  /// A Move between from() and ring(), which has been looked at.
  [[nodiscard]] std::unique_ptr<Move> look(Run& run) const { return look(run, from_, ring_); }
  /// The same between any two rings. This object must outlive it.
  [[nodiscard]] std::unique_ptr<Move> look(Run& run, const Placement& from,
                                           const Placement& to) const;
  /// What finishes the migration that is under way.
  [[nodiscard]] Request resume_command() const;

  /// Throws Error if a client that is listed could not read `cluster`.
  void check_readers(const Cluster& cluster) const;
  void publish(const Cluster& cluster);
  /// Publishes `cluster` with `guard` in place of its own, having given it to the servers that
  /// `move` could ask.
  void publish(const Move& move, Cluster cluster, std::optional<Guard> guard);
  /// The same in the next epoch, with keys leaving `from` unless `phase` is stable.
  void enter(const Move& move, Phase phase, Cluster ring, Cluster from);

 private:
  [[nodiscard]] bool is_reverting() const {
    return phase() == Phase::revert || phase() == Phase::revert_clean;
  }

  RingStore* store_ = nullptr;
  std::string name_;
  Revision revision_;
  Placement ring_;
  Placement from_;
};

}  // namespace keywheel::detail
