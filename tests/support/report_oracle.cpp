#include "support/report_oracle.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include <gtest/gtest.h>

namespace keywheel::test {
namespace {

constexpr double rounding = 1e-9;
using Shares = std::map<std::string, double>;

void expect_same(const Shares& actual, const Shares& expected, const char* what) {
  EXPECT_EQ(actual.size(), expected.size()) << what;
  for (const auto& [name, share] : expected) {
    ASSERT_TRUE(actual.contains(name)) << what << " lacks " << name;
    EXPECT_NEAR(actual.at(name), share, rounding) << what << " of " << name;
  }
}

Shares fair_shares(const Cluster& cluster) {
  double total = 0;
  for (const Node& node : cluster.nodes) total += node.weight;
  Shares shares;
  for (const Node& node : cluster.nodes) shares[node.name] = total > 0 ? node.weight / total : 0;
  return shares;
}

double sum_of_gains(Shares from, const Shares& to) {
  double sum = 0;
  for (const auto& [name, share] : to) sum += std::max(0.0, share - from[name]);
  return sum;
}

std::set<std::string> unchanged_nodes(const Cluster& before, const Cluster& after) {
  std::set<std::string> names;
  for (const Node& was : before.nodes) {
    for (const Node& now : after.nodes) {
      if (was.name == now.name && was.weight == now.weight && was.points == now.points) {
        names.insert(was.name);
      }
    }
  }
  return names;
}

Names copies_at(const Placement& placement, std::uint64_t hash) {
  NodeIds ids(placement.cluster().replicas);
  ids.resize(placement.replicas_hash(hash, ids));
  Names names;
  for (const NodeId id : ids) names.push_back(name_of(placement, id));
  return names;
}

/// Adds the last hash of each run of hashes that the placement treats alike.
void add_cuts(const Placement& placement, std::set<std::uint64_t>& cuts) {
  const Cluster& cluster = placement.cluster();
  if (cluster.scheme == "wheel") {
    const auto slots =
        static_cast<std::uint64_t>(std::get<std::int64_t>(cluster.options.at("slots")));
    const int shift = 64 - std::countr_zero(slots);
    for (std::uint64_t slot = 1; slot < slots; ++slot) cuts.insert((slot << shift) - 1);
    return;
  }
  for (const Node& node : cluster.nodes) {
    cuts.insert(node.points.begin(), node.points.end());
    for (std::int64_t i = 0; i < std::get<std::int64_t>(cluster.options.at("points")) * node.weight;
         ++i) {
      cuts.insert(placement.hash(node.name + "#" + std::to_string(i)));
    }
  }
}

void expect_moves_match(const Plan& plan, const Placement& before, const Placement& after,
                        const std::vector<Piece>& pieces) {
  const std::set<std::string> unchanged = unchanged_nodes(before.cluster(), after.cluster());
  const auto route = [](const std::string& from, const std::string& to) {
    return from + " > " + to;
  };
  Shares expected;
  double moved = 0;
  double needless = 0;
  for (const Piece& piece : pieces) {
    const std::string from = piece.before.empty() ? "" : piece.before.front();
    const std::string to = piece.after.empty() ? "" : piece.after.front();
    if (from == to) continue;
    expected[route(from, to)] += piece.share;
    moved += piece.share;
    if (unchanged.contains(from) && unchanged.contains(to)) needless += piece.share;
  }
  EXPECT_NEAR(plan.moved, moved, rounding);
  EXPECT_NEAR(plan.between_unchanged, needless, rounding);

  Shares actual;
  for (const Move& move : plan.moves) {
    actual[route(name_of(before, move.from), name_of(after, move.to))] = move.share;
  }
  EXPECT_EQ(actual.size(), plan.moves.size()) << "a pair of nodes is listed twice";
  expect_same(actual, expected, "moves");
  EXPECT_TRUE(std::is_sorted(plan.moves.begin(), plan.moves.end(),
                             [](const Move& a, const Move& b) { return a.share > b.share; }));
}

void expect_copies_match(const Plan& plan, const std::vector<Piece>& pieces) {
  const auto lacks = [](const Names& names, const std::string& name) {
    return std::find(names.begin(), names.end(), name) == names.end();
  };
  Shares gained;
  Shares lost;
  double kept = 0;
  double fetched = 0;
  for (const Piece& piece : pieces) {
    for (const std::string& name : piece.before) {
      if (lacks(piece.after, name)) lost[name] += piece.share;
    }
    for (const std::string& name : piece.after) {
      kept += piece.share;
      if (lacks(piece.before, name)) {
        gained[name] += piece.share;
        fetched += piece.share;
      }
    }
  }
  EXPECT_NEAR(plan.copies_moved, kept > 0 ? fetched / kept : 0, rounding);

  Shares actual_gained;
  Shares actual_lost;
  std::string previous;
  for (const CopyChange& change : plan.copies) {
    EXPECT_LT(std::exchange(previous, change.node), change.node);
    EXPECT_GT(change.gained + change.lost, 0) << change.node;
    if (change.gained > 0) actual_gained[change.node] = change.gained;
    if (change.lost > 0) actual_lost[change.node] = change.lost;
  }
  expect_same(actual_gained, gained, "copies gained");
  expect_same(actual_lost, lost, "copies lost");
}

}  // namespace

std::vector<Piece> pieces_of_keys(const Placement& before, const Placement& after,
                                  const Keys& keys) {
  std::vector<Piece> pieces;
  for (const std::string& key : keys) {
    pieces.push_back({1 / static_cast<double>(keys.size()),
                      replica_names(before, key, before.cluster().replicas),
                      replica_names(after, key, after.cluster().replicas)});
  }
  return pieces;
}

std::vector<Piece> pieces_of_hashes(const Placement& before, const Placement& after) {
  const Cluster& cluster = before.cluster();
  const bool wide = cluster.scheme == "wheel" || to_string(cluster.options.at("hash")) == "xxh3";
  std::set<std::uint64_t> cuts{wide ? UINT64_MAX : UINT32_MAX};
  add_cuts(before, cuts);
  add_cuts(after, cuts);

  std::vector<Piece> pieces;
  std::uint64_t first = 0;
  for (const std::uint64_t last : cuts) {
    pieces.push_back({std::ldexp(static_cast<double>(last - first) + 1, wide ? -64 : -32),
                      copies_at(before, last), copies_at(after, last)});
    first = last + 1;
  }
  return pieces;
}

void expect_stats_match(const Stats& stats, const Cluster& cluster,
                        const std::vector<Piece>& pieces, Names Piece::* side) {
  Shares held;
  double total = 0;
  for (const Piece& piece : pieces) {
    for (const std::string& name : piece.*side) {
      held[name] += piece.share;
      total += piece.share;
    }
  }

  const Shares fair = fair_shares(cluster);
  std::map<std::string, Load> zones;
  double peak = 0;
  const auto expect_load = [](const Load& actual, const Load& expected) {
    EXPECT_EQ(actual.name, expected.name);
    EXPECT_EQ(actual.weight, expected.weight) << expected.name;
    EXPECT_NEAR(actual.share, expected.share, rounding) << expected.name;
    EXPECT_NEAR(actual.fair_share, expected.fair_share, rounding) << expected.name;
  };
  ASSERT_EQ(stats.nodes.size(), cluster.nodes.size());
  for (std::size_t id = 0; id < cluster.nodes.size(); ++id) {
    const Node& node = cluster.nodes[id];
    const Load load{node.name, node.weight, total > 0 ? held[node.name] / total : 0,
                    fair.at(node.name)};
    expect_load(stats.nodes[id], load);
    if (node.weight > 0) peak = std::max(peak, load.share / load.fair_share);
    if (node.zone.empty()) continue;
    Load& zone = zones[node.zone];
    zone = {node.zone, zone.weight + load.weight, zone.share + load.share,
            zone.fair_share + load.fair_share};
  }
  EXPECT_NEAR(stats.peak_to_fair, peak, rounding);

  ASSERT_EQ(stats.zones.size(), zones.size());
  auto actual = stats.zones.begin();
  for (const auto& [name, zone] : zones) expect_load(*actual++, zone);
}

void expect_plan_matches(const Plan& plan, const Placement& before, const Placement& after,
                         const std::vector<Piece>& pieces) {
  expect_moves_match(plan, before, after, pieces);
  expect_copies_match(plan, pieces);
  expect_stats_match(plan.before, before.cluster(), pieces, &Piece::before);
  expect_stats_match(plan.after, after.cluster(), pieces, &Piece::after);

  // Gains equal losses, unless one side has no weight: then every key gains or loses its owner.
  const Shares was = fair_shares(before.cluster());
  const Shares now = fair_shares(after.cluster());
  const double minimum = std::max(sum_of_gains(was, now), sum_of_gains(now, was));
  EXPECT_NEAR(plan.minimum, minimum, rounding);
}

}  // namespace keywheel::test
