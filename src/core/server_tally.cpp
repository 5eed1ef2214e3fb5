#include "core/server_tally.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>

#include <keywheel/limits.hpp>

namespace keywheel::detail {
namespace {

/// One key's copies on one side of a plan.
struct Holders {
  std::span<const NodeId> nodes;
  std::span<const std::uint32_t> servers;

  [[nodiscard]] bool include(std::uint32_t server) const {
    return std::any_of(nodes.begin(), nodes.end(),
                       [&](NodeId node) { return servers[node] == server; });
  }
  [[nodiscard]] std::uint32_t owner() const { return nodes.empty() ? no_node : servers[nodes[0]]; }
};

/// A node for each server that holds a key on one side and not on the other.
struct Difference {
  Difference(const Holders& side, const Holders& other) {
    nodes.fill(no_node);
    for (const NodeId node : side.nodes) {
      const Holders found{{nodes.data(), count}, side.servers};
      const std::uint32_t server = side.servers[node];
      if (!other.include(server) && !found.include(server)) nodes[count++] = node;
    }
  }

  /// no_node from `count` on.
  std::array<NodeId, limits::replicas> nodes;
  std::size_t count = 0;
};

}  // namespace

ServerTally::ServerTally(const Cluster& before, const Cluster& after) {
  // Both are numbered as they first appear, so they agree throughout only if they pair nodes alike.
  std::unordered_map<std::string_view, std::uint32_t> servers;
  std::unordered_map<std::string_view, std::uint32_t> names;
  const auto number = [](auto& known, std::string_view text) {
    return known.emplace(text, static_cast<std::uint32_t>(known.size())).first->second;
  };
  for (const auto& [cluster, numbers] :
       {std::pair(&before, &before_), std::pair(&after, &after_)}) {
    for (const Node& node : cluster->nodes) {
      numbers->push_back(number(servers, node.endpoint()));
      follows_names_ &= numbers->back() == number(names, node.name);
    }
  }
}

void ServerTally::add(std::span<const NodeId> before, std::span<const NodeId> after,
                      double amount) {
  const Holders was{before, before_};
  const Holders now{after, after_};
  if (was.owner() != now.owner()) moved_ += amount;
  fetched_ += amount * static_cast<double>(Difference(now, was).count);
}

void ServerTally::list(std::string_view key, std::span<const NodeId> before,
                       std::span<const NodeId> after, std::vector<MovedKey>& moved) const {
  const Holders was{before, before_};
  const Holders now{after, after_};
  const Difference dropped(was, now);
  const Difference fetched(now, was);
  for (std::size_t i = 0; i < std::max(dropped.count, fetched.count); ++i)
    moved.push_back({key, dropped.nodes[i], fetched.nodes[i]});
}

ServerMoves ServerTally::result(const Plan& plan, double total, std::size_t depth) const {
  if (follows_names_) return {plan.moved_keys, plan.moved, plan.minimum, plan.copies_moved};

  std::vector<double> gains(before_.size() + after_.size());
  for (std::size_t id = 0; id < after_.size(); ++id)
    gains[after_[id]] += plan.after.nodes[id].fair_share;
  for (std::size_t id = 0; id < before_.size(); ++id)
    gains[before_[id]] -= plan.before.nodes[id].fair_share;
  // Sums of shares, and of 64-bit amounts, are rounded.
  constexpr double rounding = 1e-12;
  double minimum = 0;
  for (const double gain : gains) minimum += gain > rounding ? gain : 0;
  const auto share = [](double part, double whole) {
    return part > 0 ? std::min(1.0, part / whole) : 0;
  };
  return {.moved_keys = plan.basis == Basis::exact ? 0 : static_cast<std::uint64_t>(moved_),
          .moved = share(moved_, total),
          .minimum = depth == 0 ? plan.minimum : std::min(1.0, minimum),
          .copies_moved = share(fetched_, total * static_cast<double>(depth))};
}

}  // namespace keywheel::detail
