#include <keywheel/rebalance.hpp>

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include <keywheel/error.hpp>

#include "core/checked.hpp"
#include "core/pins.hpp"
#include "core/tally.hpp"
#include "level/load_sample.hpp"

namespace keywheel {
namespace {

using detail::Allocation;
using detail::Amounts;
using detail::PackedNode;

Amounts fair_amounts(const Allocation& allocation) {
  const detail::Roster& roster = allocation.roster();
  return fair_amounts(roster, weights_of(roster), allocation.total());
}

Placement bare_of(const Placement& placement) {
  const Cluster& cluster = placement.cluster();
  return cluster.has_pins() ? Placement(without_pins(cluster)) : placement;
}

/// The greater of the part of the keys that have another owner, and of the copies that are new.
double part_moved(const Allocation& allocation, bool by_weight) {
  double all = 0;
  double owners = 0;
  double copies = 0;
  for (std::size_t i = 0; i < allocation.pieces().size(); ++i) {
    const Allocation::Piece& piece = allocation.pieces()[i];
    const double size = by_weight ? piece.weight : detail::hashes_in(piece.first, piece.last);
    all += size;
    owners += allocation.now(i)[0] != allocation.before(i)[0] ? size : 0;
    for (const PackedNode node : allocation.now(i))
      copies += detail::holds(allocation.before(i), node) ? 0 : size;
  }
  return std::max(owners, copies / static_cast<double>(allocation.roster().depth())) / all;
}

/// Calls `level(allocation, peak)` with the lowest peak that the budget can pay for.
template <class Level>
Allocation within_budget(Allocation start, const RebalanceOptions& options, bool by_weight,
                         const Level& level) {
  if (!(options.max_moved >= 0 && options.max_moved <= 1))
    throw Error(ErrorCode::invalid, "max_moved: it must be a fraction from 0 to 1");
  start.is_open.flip();
  if (options.max_moved == 1) {
    level(start, 1.0);
    return start;
  }
  double low = 1;
  double high = start.peak(fair_amounts(start));
  Allocation best = start;
  for (int step = 0; step < 14 && low < high; ++step) {
    const double peak = step == 0 ? low : (low + high) / 2;
    Allocation trial = start;
    level(trial, peak);
    const bool is_affordable = part_moved(trial, by_weight) <= options.max_moved;
    if (is_affordable) best = std::move(trial);
    (is_affordable ? high : low) = peak;
  }
  return best;
}

void level_space(Allocation& allocation, const Amounts& shares, double peak) {
  const Amounts limits = detail::scaled(shares, peak);
  for (const bool is_natural : {true, false})
    allocation.shed(
        {.above = limits, .down_to = limits, .up_to = shares, .is_natural = is_natural});
  allocation.relay(shares, peak);
}

void level_load(Allocation& allocation, const Amounts& fair, double peak) {
  // Near enough to a share, or to a key that is over one, is not worth a move.
  constexpr double slack = 1.004;
  const Amounts large = allocation.place_large(fair, peak * slack);
  // The small pieces fill the gaps. Coarse ones may need more room than a fair share leaves.
  for (const double margin : {1.002, 1.01, 1.02, 1.05, 1.1, 1.3}) {
    Amounts limits(fair.size());
    Amounts room(fair.size());
    for (std::size_t node = 0; node < fair.size(); ++node) {
      room[node] = fair[node] * margin;
      limits[node] = std::max({room[node], fair[node] * peak, large[node] * slack});
    }
    allocation.shed({.above = limits, .down_to = limits, .up_to = room, .may_overshoot = true});
  }
}

/// Whether no node is over the least that it could hold by more than chance would put it.
bool is_level(Allocation allocation, const Amounts& fair, Measure measure) {
  const Amounts loads = allocation.loads();
  const Amounts large = allocation.place_large(fair, 1);
  const std::vector<PackedNode>& members = allocation.roster().members();
  return std::all_of(members.begin(), members.end(), [&](PackedNode node) {
    const double least = std::max(fair[node], large[node]);
    return loads[node] <= 1.015 * least + (measure == Measure::requests ? 5 * std::sqrt(least) : 0);
  });
}

/// Only a node that has a point can hold pins. Where points are listed, as Redis Cluster's slots
/// are, this gives each node that has weight but no point the lowest that is free.
Placement with_a_point_each(const Placement& placement) {
  const detail::Roster& roster = placement.layout().roster();
  if (!detail::scheme_named(placement.cluster().scheme).takes_points) return placement;
  detail::NodeSet members(roster.node_count());
  for (const PackedNode node : roster.members()) members.insert(node);
  std::vector<NodeId> lacking;
  for (NodeId id = 0; id < roster.node_count(); ++id) {
    const Node& node = placement.node(id);
    if (node.weight > 0 && node.points.empty() && !members.contains(id)) lacking.push_back(id);
  }
  if (lacking.empty()) return placement;
  Cluster cluster = placement.cluster();
  std::unordered_set<std::uint64_t> taken;
  for (const Node& node : cluster.nodes) taken.insert(node.points.begin(), node.points.end());
  std::uint64_t next = 0;
  for (const NodeId id : lacking) {
    while (taken.contains(next)) ++next;
    cluster.nodes[id].points.push_back(next++);
  }
  return Placement(std::move(cluster));
}

}  // namespace

Cluster without_pins(Cluster cluster) {
  for (Node& node : cluster.nodes) node.pins.clear();
  return cluster;
}

Cluster rebalance(const Placement& placement, const RebalanceOptions& options) {
  detail::check_takes_pins(placement.cluster());
  const Placement ring = with_a_point_each(placement);
  const Placement bare = bare_of(ring);
  if (bare.layout().roster().members().empty()) return bare.cluster();
  Allocation start = detail::pieces_of_space(ring, bare);
  const Amounts shares = whole_amounts(start.roster(), fair_amounts(start), start.loads());
  const Allocation result =
      within_budget(std::move(start), options, /*by_weight=*/false,
                    [&](Allocation& trial, double peak) { level_space(trial, shares, peak); });
  const bool is_done = ring.cluster().has_pins() && part_moved(result, /*by_weight=*/false) == 0;
  return is_done ? ring.cluster() : pinned(bare, result);
}

Cluster rebalance(const LoadSample& sample, const RebalanceOptions& options) {
  LoadSample::State& state = sample.state();
  const Placement ring = with_a_point_each(state.placement);
  const Placement bare = bare_of(ring);
  const std::size_t members = bare.layout().roster().members().size();
  if (members == 0 || state.total == 0) return state.placement.cluster();
  state.compact();
  const double finest = state.total / static_cast<double>(members) / 500;
  Allocation start = pieces_of_load(ring, bare, state.loads, finest);
  const Amounts fair = fair_amounts(start);
  if (ring.cluster().has_pins() && is_level(start, fair, state.measure)) return ring.cluster();
  return pinned(
      bare, within_budget(std::move(start), options, state.measure != Measure::requests,
                          [&](Allocation& trial, double peak) { level_load(trial, fair, peak); }));
}

}  // namespace keywheel
