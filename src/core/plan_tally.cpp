#include "core/plan_tally.hpp"

#include <algorithm>
#include <map>
#include <tuple>

namespace keywheel::detail {

NodeMatch::NodeMatch(const Cluster& before, const Cluster& after) : in_after_{no_node} {
  std::unordered_map<std::string_view, NodeId> ids;
  for (NodeId id = 0; id < after.nodes.size(); ++id) ids.emplace(after.nodes[id].name, id);
  for (const Node& node : before.nodes) {
    const auto found = ids.find(node.name);
    in_after_.push_back(found == ids.end() ? gone : found->second);
  }
}

PairTally::PairTally(std::size_t nodes_before, std::size_t nodes_after)
    : columns_(nodes_after + 1) {
  constexpr std::uint64_t most_dense_cells = 1'200'000;
  const std::uint64_t cells = (nodes_before + 1) * columns_;
  if (cells <= most_dense_cells) dense_.resize(cells);
}

std::vector<Move> PairTally::pairs() const {
  std::vector<Move> pairs;
  const auto add_pair = [&](std::uint64_t cell, double amount) {
    pairs.push_back({.from = static_cast<NodeId>(cell / columns_) - 1,
                     .to = static_cast<NodeId>(cell % columns_) - 1,
                     .share = amount});
  };
  for (std::size_t cell = 0; cell < dense_.size(); ++cell) {
    if (dense_[cell] > 0) add_pair(cell, dense_[cell]);
  }
  for (const auto& [cell, amount] : sparse_) add_pair(cell, amount);
  return pairs;
}

PlanTally::PlanTally(const Placement& before, const Placement& after)
    : before_(before),
      after_(after),
      match_(before.cluster(), after.cluster()),
      moves_(before.cluster().nodes.size(), after.cluster().nodes.size()),
      lost_(before.cluster().nodes.size()),
      gained_(after.cluster().nodes.size()) {}

bool PlanTally::add_copies(const Copies& before, const Copies& after, double amount) {
  total_ += amount;
  before_.add(before.nodes(), amount);
  after_.add(after.nodes(), amount);
  const auto same_node = [&](NodeId from, NodeId to) { return match_(from) == to; };
  const std::span<const NodeId> old_nodes = before.nodes();
  const std::span<const NodeId> new_nodes = after.nodes();
  if (std::equal(old_nodes.begin(), old_nodes.end(), new_nodes.begin(), new_nodes.end(),
                 same_node)) {
    return false;
  }
  std::uint32_t kept_before = 0;
  std::uint32_t kept_after = 0;
  for (std::size_t i = 0; i < old_nodes.size(); ++i) {
    for (std::size_t j = 0; j < new_nodes.size(); ++j) {
      const std::uint32_t kept = same_node(old_nodes[i], new_nodes[j]) ? 1 : 0;
      kept_before |= kept << i;
      kept_after |= kept << j;
    }
  }
  for (std::size_t i = 0; i < old_nodes.size(); ++i) {
    lost_[old_nodes[i]] += amount * ((~kept_before >> i) & 1);
  }
  for (std::size_t j = 0; j < new_nodes.size(); ++j) {
    gained_[new_nodes[j]] += amount * ((~kept_after >> j) & 1);
  }
  if (same_node(before.owner(), after.owner())) return false;
  moves_.add(before.owner(), after.owner(), amount);
  return true;
}

void PlanTally::add_cell(std::uint64_t first, std::uint64_t last) {
  const Probe probe{.hash = first};
  add_copies(Copies(before_.layout(), probe), Copies(after_.layout(), probe),
             hashes_in(first, last));
}

void PlanTally::add_owners(std::span<const std::string_view> keys, const NodeId* from,
                           const NodeId* to, std::vector<MovedKey>& moved) {
  total_ += static_cast<double>(keys.size());
  before_.add({from, keys.size()}, 1);
  after_.add({to, keys.size()}, 1);
  // Whether a key moves is a coin toss, so they are sifted out without a branch.
  std::array<std::uint16_t, batch_size> movers;
  std::size_t count = 0;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    movers[count] = static_cast<std::uint16_t>(i);
    count += match_(from[i]) == to[i] ? 0 : 1;
  }
  for (const std::size_t i : std::span(movers.data(), count)) {
    moves_.add(from[i], to[i], 1);
    lost_[from[i]] += 1;
    gained_[to[i]] += 1;
    moved.push_back({keys[i], from[i], to[i]});
  }
}

void PlanTally::add_keys(std::span<const std::string_view> keys, std::vector<MovedKey>& moved) {
  const Layout& before = before_.layout();
  const Layout& after = after_.layout();
  std::array<std::uint64_t, batch_size> old_hashes;
  std::array<std::uint64_t, batch_size> other_hashes;
  const std::uint64_t* new_hashes = old_hashes.data();
  before.key_hash().many(keys, old_hashes.data());
  if (before.key_hash() != after.key_hash()) {
    after.key_hash().many(keys, other_hashes.data());
    new_hashes = other_hashes.data();
  }

  if (before.roster().depth() == 1 && after.roster().depth() == 1) {
    std::array<NodeId, batch_size> from;
    std::array<NodeId, batch_size> to;
    before.owners(keys, old_hashes.data(), from.data());
    after.owners(keys, new_hashes, to.data());
    add_owners(keys, from.data(), to.data(), moved);
    return;
  }
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const Copies old_copies(before, {old_hashes[i], keys[i]});
    const Copies new_copies(after, {new_hashes[i], keys[i]});
    if (add_copies(old_copies, new_copies, 1)) {
      moved.push_back({keys[i], old_copies.owner(), new_copies.owner()});
    }
  }
}

std::vector<bool> PlanTally::unchanged_after() const {
  const std::vector<Node>& old_nodes = before_.placement().cluster().nodes;
  std::vector<bool> unchanged(gained_.size());
  const auto sorted_points = [](const Node& node) {
    std::vector<std::uint64_t> points = node.points;
    std::sort(points.begin(), points.end());
    return points;
  };
  for (NodeId id = 0; id < old_nodes.size(); ++id) {
    if (!match_.survives(id)) continue;
    const Node& node = after_.placement().node(match_(id));
    unchanged[match_(id)] =
        node.weight == old_nodes[id].weight && sorted_points(node) == sorted_points(old_nodes[id]);
  }
  return unchanged;
}

void PlanTally::report_moves(Plan& plan) const {
  const std::vector<bool> unchanged = unchanged_after();
  plan.moves = moves_.pairs();
  std::sort(plan.moves.begin(), plan.moves.end(), [](const Move& a, const Move& b) {
    return std::tie(b.share, a.from, a.to) < std::tie(a.share, b.from, b.to);
  });
  double moved = 0;
  double needless = 0;
  for (Move& move : plan.moves) {
    moved += move.share;
    if (match_.survives(move.from) && move.to != no_node && unchanged[match_(move.from)] &&
        unchanged[move.to]) {
      needless += move.share;
    }
    if (plan.basis != Basis::exact) move.keys = static_cast<std::uint64_t>(move.share);
    plan.moved_keys += move.keys;
    move.share /= total_;
  }
  if (plan.moves.empty()) return;
  // Sums of 64-bit amounts are rounded.
  plan.moved = std::min(1.0, moved / total_);
  plan.between_unchanged = std::min(plan.moved, needless / total_);
}

void PlanTally::report_nodes(Plan& plan) const {
  const std::vector<Node>& old_nodes = before_.placement().cluster().nodes;
  const std::vector<Node>& new_nodes = after_.placement().cluster().nodes;
  std::map<std::string_view, CopyChange> copies;
  std::vector<double> fair_before(new_nodes.size());
  for (NodeId id = 0; id < old_nodes.size(); ++id) {
    const Node& node = old_nodes[id];
    if (lost_[id] > 0) copies[node.name].lost = lost_[id] / total_;
    if (!match_.survives(id)) continue;
    fair_before[match_(id)] = plan.before.nodes[id].fair_share;
    const std::string& endpoint = new_nodes[match_(id)].endpoint();
    if (endpoint != node.endpoint()) {
      plan.address_changes.push_back({node.name, node.endpoint(), endpoint});
    }
  }

  const auto depth = static_cast<double>(after_.layout().roster().depth());
  for (NodeId id = 0; id < new_nodes.size(); ++id) {
    plan.minimum += std::max(0.0, plan.after.nodes[id].fair_share - fair_before[id]);
    if (gained_[id] == 0) continue;
    copies[new_nodes[id].name].gained = gained_[id] / total_;
    plan.copies_moved += gained_[id] / total_ / depth;
  }
  // With no node left, every key that had an owner loses it.
  if (depth == 0 && before_.layout().roster().depth() > 0) plan.minimum = 1;
  plan.minimum = std::min(1.0, plan.minimum);
  plan.copies_moved = std::min(1.0, plan.copies_moved);
  for (auto& [name, change] : copies) {
    change.node = name;
    plan.copies.push_back(std::move(change));
  }
}

Plan PlanTally::result(Basis basis) const {
  Plan plan{.basis = basis, .keys = basis == Basis::exact ? 0 : static_cast<std::uint64_t>(total_)};
  plan.before = before_.result(basis, plan.keys);
  plan.after = after_.result(basis, plan.keys);
  report_moves(plan);
  report_nodes(plan);
  return plan;
}

}  // namespace keywheel::detail
