#include "core/plan_tally.hpp"

#include <algorithm>
#include <map>
#include <tuple>

namespace keywheel::detail {
namespace {

NodeId owner_of(std::span<const NodeId> copies) { return copies.empty() ? no_node : copies[0]; }

}  // namespace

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

PlanTally::PlanTally(const Placement& before, const Placement& after, Listing listing)
    : before_(before),
      after_(after),
      match_(before.cluster(), after.cluster()),
      moves_(before.cluster().nodes.size(), after.cluster().nodes.size()),
      servers_(before.cluster(), after.cluster()),
      listing_(listing),
      lost_(before.cluster().nodes.size()),
      gained_(after.cluster().nodes.size()) {}

[[gnu::always_inline]] inline bool PlanTally::add_change(std::span<const NodeId> before,
                                                         std::span<const NodeId> after,
                                                         double amount) {
  std::uint32_t kept_before = 0;
  std::uint32_t kept_after = 0;
  for (std::size_t i = 0; i < before.size(); ++i) {
    for (std::size_t j = 0; j < after.size(); ++j) {
      const std::uint32_t kept = match_(before[i]) == after[j] ? 1 : 0;
      kept_before |= kept << i;
      kept_after |= kept << j;
    }
  }
  for (std::size_t i = 0; i < before.size(); ++i)
    lost_[before[i]] += amount * ((~kept_before >> i) & 1);
  for (std::size_t j = 0; j < after.size(); ++j)
    gained_[after[j]] += amount * ((~kept_after >> j) & 1);
  const bool moves = match_(owner_of(before)) != owner_of(after);
  if (moves) moves_.add(owner_of(before), owner_of(after), amount);
  return moves;
}

void PlanTally::add_cell(std::uint64_t first, std::uint64_t last) {
  const Copies before(before_.layout(), first);
  const Copies after(after_.layout(), first);
  const double amount = hashes_in(first, last);
  total_ += amount;
  before_.add(before.nodes(), amount);
  after_.add(after.nodes(), amount);
  add_change(before.nodes(), after.nodes(), amount);
  if (!servers_.follows_names()) servers_.add(before.nodes(), after.nodes(), amount);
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

  const BatchCopies old_copies(before, keys, old_hashes.data());
  const BatchCopies new_copies(after, keys, new_hashes);
  total_ += static_cast<double>(keys.size());
  before_.add(old_copies.all(), 1);

  const auto add_key = [&](std::size_t i, auto old_depth, auto new_depth) {
    const std::span<const NodeId> from = old_copies.all().subspan(i * old_depth, old_depth);
    const std::span<const NodeId> to = new_copies.all().subspan(i * new_depth, new_depth);
    const bool changes_owner = add_change(from, to, 1);
    if (!servers_.follows_names()) servers_.add(from, to, 1);
    if (listing_ == Listing::copies) {
      servers_.list(keys[i], from, to, moved);
    } else if (changes_owner) {
      moved.push_back({keys[i], owner_of(from), owner_of(to)});
    }
  };
  if (old_copies.depth() != new_copies.depth() || !servers_.follows_names()) {
    for (std::size_t i = 0; i < keys.size(); ++i)
      add_key(i, old_copies.depth(), new_copies.depth());
    return;
  }
  with_common_width(old_copies.depth(), [&](auto depth) {
    // Whether a key's list changes is a coin toss, so those that do are sifted out without a
    // branch.
    std::array<std::uint16_t, batch_size> changed;
    std::size_t count = 0;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      NodeId difference = 0;
      for (std::size_t j = 0; j < depth; ++j) {
        difference |= match_(old_copies.all()[i * depth + j]) ^ new_copies.all()[i * depth + j];
      }
      changed[count] = static_cast<std::uint16_t>(i);
      count += difference == 0 ? 0 : 1;
    }
    for (std::size_t i = 0; i < count; ++i) add_key(changed[i], depth, depth);
  });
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

LoadTally PlanTally::keys_after() const {
  LoadTally after(after_.placement());
  for (NodeId id = 0; id < gained_.size(); ++id) after.add({&id, 1}, gained_[id]);
  for (NodeId id = 0; id < lost_.size(); ++id) {
    if (match_.survives(id)) after.add(std::array{match_(id)}, before_.amount(id) - lost_[id]);
  }
  return after;
}

Plan PlanTally::result(Basis basis) const {
  Plan plan{.basis = basis, .keys = basis == Basis::exact ? 0 : static_cast<std::uint64_t>(total_)};
  plan.before = before_.result(basis, plan.keys);
  plan.after = (basis == Basis::exact ? after_ : keys_after()).result(basis, plan.keys);
  report_moves(plan);
  report_nodes(plan);
  plan.by_server = servers_.result(plan, total_, after_.layout().roster().depth());
  return plan;
}

}  // namespace keywheel::detail
