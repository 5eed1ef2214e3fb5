#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <keywheel/placement.hpp>
#include <keywheel/stats.hpp>

namespace keywheel {

// In all of these, `from` is a node of the placement before and `to` one of the placement after.
// Either is no_node where that side has no owner. Nodes are matched up by name.

/// Keys whose owner changes from one node to another.
struct Move {
  NodeId from = no_node;
  NodeId to = no_node;
  /// A fraction of all keys.
  double share = 0;
  /// When counted or estimated.
  std::uint64_t keys = 0;
};

/// Copies that one node must fetch and may drop, as fractions of all keys. Owners count as copies.
struct CopyChange {
  std::string node{};
  double gained = 0;
  double lost = 0;
};

/// A node that keeps its name, and is now reached elsewhere.
struct AddressChange {
  std::string node{};
  std::string from{};
  std::string to{};
};

/// A plan's figures as the data sees them: by server, which is a node's endpoint(), in place of by
/// name. A node that is given another address takes its keys to another server, and a key that goes
/// between two nodes with one address stays where it is.
struct ServerMoves {
  /// How many of Plan::keys change server; 0 when exact.
  std::uint64_t moved_keys = 0;
  /// The fraction of keys whose owner is on another server afterwards.
  double moved = 0;
  /// The sum of all servers' gains in fair share, or 1 if no node is left.
  double minimum = 0;
  /// The fraction of the copies kept afterwards that a server must fetch.
  double copies_moved = 0;
  /// The hash tag changes and no keys were given. Only the keys can tell how many hold a tag, so
  /// these figures are for the worst case.
  bool assumes_tags = false;
};

/// What replacing one placement with another would move.
struct Plan {
  Basis basis = Basis::exact;
  /// Keys counted or sampled, and how many of them change owner; 0 when exact.
  std::uint64_t keys = 0;
  std::uint64_t moved_keys = 0;
  /// The fraction of keys whose owner changes.
  double moved = 0;
  /// What a perfectly even scheme would have to move: the sum of all gains in fair share, or
  /// 1 if no node is left.
  double minimum = 0;
  /// The part of `moved` that passes between two nodes whose weights and points did not change.
  double between_unchanged = 0;
  /// The fraction of the copies kept afterwards that are on a node which did not hold them before.
  double copies_moved = 0;
  /// Largest first.
  std::vector<Move> moves{};
  /// Nodes that gain or lose any copy, in name order.
  std::vector<CopyChange> copies{};
  std::vector<AddressChange> address_changes{};
  Stats before{};
  Stats after{};
  ServerMoves by_server{};
};

/// Exact where both sides divide up the same key hash, and an estimate otherwise.
[[nodiscard]] Plan plan(const Placement& before, const Placement& after);

/// The key hashes from `first` to `last`, both included. On a wheel of 2^m slots, a hash's slot is
/// its top m bits. Where both schemes take the hash modulo a number, these are remainders, modulo
/// the least common multiple of the two.
struct MovedRange {
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  NodeId from = no_node;
  NodeId to = no_node;
};

/// Visits the ranges that change owner, in rising order, with like neighbours joined.
/// Throws Error if the plan between these two would not be exact.
void for_each_moved_range(const Placement& before, const Placement& after,
                          const std::function<void(const MovedRange&)>& visit);

/// A key whose owner changes, or one copy of a key that changes server.
struct MovedKey {
  std::string_view key{};
  NodeId from = no_node;
  NodeId to = no_node;
};

/// What PlanCounter::add returns.
enum class Listing : std::uint8_t {
  /// Each key whose owner changes.
  owners,
  /// Each copy that a server must fetch or may drop, so a key can come several times. `from` drops
  /// it and `to` fetches it; where a key's number of servers changes, one of them is no_node.
  copies,
};

/// A Plan over the caller's keys, fed in batches. Memory does not grow with the number of keys.
class PlanCounter {
 public:
  PlanCounter(const Placement& before, const Placement& after, Listing listing = Listing::owners);
  PlanCounter(PlanCounter&&) noexcept;
  PlanCounter& operator=(PlanCounter&&) noexcept;
  ~PlanCounter();

  /// Returns those of `keys` that move, in order. The span is valid until the next call.
  std::span<const MovedKey> add(std::span<const std::string_view> keys);
  [[nodiscard]] Plan result() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace keywheel
