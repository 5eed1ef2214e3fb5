#pragma once

#include <unordered_map>
#include <vector>

#include <keywheel/plan.hpp>

#include "core/server_tally.hpp"
#include "core/tally.hpp"

namespace keywheel::detail {

/// Pairs the nodes of two clusters by name.
class NodeMatch {
 public:
  NodeMatch(const Cluster& before, const Cluster& after);

  /// What a node of `before` is in `after`. No owner stays no_node, and a node that has gone
  /// becomes a value that equals no NodeId.
  [[nodiscard]] NodeId operator()(NodeId before) const noexcept { return in_after_[before + 1]; }
  [[nodiscard]] bool survives(NodeId before) const noexcept { return (*this)(before) < gone; }

 private:
  static constexpr NodeId gone = no_node - 1;
  /// By NodeId + 1, so that no_node wraps round to the first entry.
  std::vector<NodeId> in_after_;
};

/// An amount for each pair of a node before and a node after, either of which may be no_node.
class PairTally {
 public:
  PairTally(std::size_t nodes_before, std::size_t nodes_after);

  void add(NodeId from, NodeId to, double amount) {
    const std::uint64_t cell = std::uint64_t{from + 1} * columns_ + (to + 1);
    (dense_.empty() ? sparse_[cell] : dense_[cell]) += amount;
  }
  /// The pairs with any amount, which is given in Move::share.
  [[nodiscard]] std::vector<Move> pairs() const;

 private:
  std::uint64_t columns_;
  std::vector<double> dense_;
  std::unordered_map<std::uint64_t, double> sparse_;
};

/// Adds up a Plan from keys or from cells.
class PlanTally {
 public:
  PlanTally(const Placement& before, const Placement& after, Listing listing = Listing::owners);

  /// Counts a batch of at most batch_size keys, and appends what the listing asks for to `moved`.
  void add_keys(std::span<const std::string_view> keys, std::vector<MovedKey>& moved);
  void add_cell(std::uint64_t first, std::uint64_t last);
  [[nodiscard]] Plan result(Basis basis) const;

 private:
  /// Tallies what differs between a key's two lists of copies. Returns whether the owner changes.
  bool add_change(std::span<const NodeId> before, std::span<const NodeId> after, double amount);
  [[nodiscard]] std::vector<bool> unchanged_after() const;
  /// Counts of keys are exact, so those after the change follow from what was lost and gained.
  [[nodiscard]] LoadTally keys_after() const;
  void report_moves(Plan& plan) const;
  void report_nodes(Plan& plan) const;

  LoadTally before_;
  /// Of cells only.
  LoadTally after_;
  NodeMatch match_;
  PairTally moves_;
  ServerTally servers_;
  Listing listing_;
  /// Copies, by NodeId before and by NodeId after.
  std::vector<double> lost_;
  std::vector<double> gained_;
  double total_ = 0;
};

}  // namespace keywheel::detail
