// Replica lists: their shape, their zones, and the table that caches them.

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include <gtest/gtest.h>

#include <keywheel/keywheel.hpp>

#include "support/lookups.hpp"
#include "support/subjects.hpp"

namespace keywheel::test {
namespace {

/// The zone rule, word for word: take the first node of each zone, then start over with the rest.
NodeIds in_zone_rounds(NodeIds candidates, const Cluster& cluster) {
  NodeIds order;
  while (!candidates.empty()) {
    std::set<std::string> used;
    NodeIds rest;
    for (const NodeId id : candidates) {
      const std::string& zone = cluster.nodes[id].zone;
      (zone.empty() || used.insert(zone).second ? order : rest).push_back(id);
    }
    candidates = rest;
  }
  return order;
}

NodeIds first(NodeIds ids, std::size_t count) {
  ids.resize(std::min(count, ids.size()));
  return ids;
}

/// Checks lists of many lengths against the rule, with each size of cache.
void expect_zone_rule(const Cluster& cluster, std::size_t key_count) {
  Cluster unzoned = keeping(cluster, 1);
  for (Node& node : unzoned.nodes) node.zone.clear();
  const Placement candidates{unzoned};
  const std::size_t nodes = cluster.nodes.size();
  const Keys keys = numbered_keys(key_count);
  std::vector<NodeIds> expected;
  for (const std::string& key : keys) {
    expected.push_back(in_zone_rounds(replica_ids(candidates, key, nodes), cluster));
  }

  for (const std::uint32_t cached : {1U, 2U, 3U, 5U}) {
    const Placement placement{keeping(cluster, cached)};
    for (std::size_t i = 0; i < keys.size(); ++i) {
      ASSERT_EQ(placement.locate(keys[i]), expected[i].front()) << keys[i];
      for (const std::size_t count : std::vector<std::size_t>{1, 2, 3, 5, 6, nodes + 1}) {
        ASSERT_EQ(replica_ids(placement, keys[i], count), first(expected[i], count))
            << keys[i] << ": " << count << " asked for, " << cached << " cached";
      }
    }
  }
}

KEYWHEEL_SUITE(Replicas, any_scheme);

TEST_P(Replicas, AreDistinctWithTheOwnerFirstAndShorterListsArePrefixes) {
  const Placement placement{keeping(GetParam().varied(9, 1), 3)};
  NodeIds everyone(9);
  std::iota(everyone.begin(), everyone.end(), 0);
  for (const std::string& key : numbered_keys(200)) {
    const NodeIds all = replica_ids(placement, key, 12);
    ASSERT_TRUE(std::is_permutation(all.begin(), all.end(), everyone.begin(), everyone.end()));
    ASSERT_EQ(all.front(), placement.locate(key));
    for (std::size_t count = 0; count <= 9; ++count) {
      ASSERT_EQ(replica_ids(placement, key, count), first(all, count)) << key;
    }
  }
}

TEST_P(Replicas, BatchesAgreeWithSingleLookups) {
  const Placement placement{keeping(in_zones(GetParam().varied(6, 1), 2), 4)};
  const Keys keys = numbered_keys(300);
  for (const std::size_t count : {0, 1, 2, 3, 4, 5, 8}) {
    NodeIds expected;
    for (const std::string& key : keys) {
      NodeIds ids = replica_ids(placement, key, count);
      ids.resize(count, no_node);
      expected.insert(expected.end(), ids.begin(), ids.end());
    }
    NodeIds lists(expected.size());
    placement.replicas_many(views(keys), count, lists);
    EXPECT_EQ(lists, expected) << count;
  }
}

TEST_P(Replicas, ALongListHoldsEveryNodeOnce) {
  const std::size_t nodes = std::min<std::size_t>(GetParam().most_nodes, 300);
  for (const std::size_t zones : {std::size_t{1}, std::size_t{7}, nodes}) {
    const Placement placement{in_zones(GetParam().even(nodes), zones)};
    const NodeIds ids = replica_ids(placement, "key", nodes + 10);
    EXPECT_EQ(ids.size(), nodes);
    EXPECT_EQ(std::set<NodeId>(ids.begin(), ids.end()).size(), nodes);
  }
}

TEST_P(Replicas, ThreeOnTwoNodesAreBoth) {
  for (const std::uint32_t cached : {1U, 3U, limits::replicas}) {
    const Placement placement{keeping(GetParam().even(2), cached)};
    for (const std::string& key : numbered_keys(200)) {
      const NodeId owner = placement.locate(key);
      ASSERT_EQ(replica_ids(placement, key, 3), (NodeIds{owner, 1 - owner})) << key;
    }
  }
}

TEST_P(Replicas, AZoneOfOneBesideTwoOfFiftyIsInEveryList) {
  Cluster cluster = in_zones(GetParam().even(101), 2);
  cluster.nodes[100].zone = "lone";
  for (const std::uint32_t cached : {1U, 3U}) {
    const Placement placement{keeping(cluster, cached)};
    for (const std::string& key : numbered_keys(300)) {
      std::multiset<std::string> zones;
      for (const NodeId id : replica_ids(placement, key, 3)) zones.insert(cluster.nodes[id].zone);
      ASSERT_EQ(zones, (std::multiset<std::string>{"lone", "zone0", "zone1"})) << key;
    }
  }
}

TEST_P(Replicas, FollowTheZoneRule) {
  for (const std::size_t zones : {1, 2, 3}) {
    SCOPED_TRACE(std::to_string(zones) + " zones");
    expect_zone_rule(in_zones(GetParam().varied(8, zones), zones), 100);
  }
}

TEST_P(Replicas, FollowTheZoneRuleWhenZonesAreUnevenOrMissing) {
  for (std::uint64_t seed = 0; seed < 3; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937_64 random{seed};
    Cluster cluster = GetParam().varied(5 + 9 * seed, seed);
    // A zone that has the name of a node without a zone is still another zone.
    const Names zones{"big", "big", "big", "big", "small", "", cluster.nodes[0].name};
    for (Node& node : cluster.nodes) node.zone = zones[random() % zones.size()];
    cluster.nodes[0].zone.clear();
    cluster.nodes[1].zone = cluster.nodes[0].name;
    expect_zone_rule(cluster, 100);
  }
}

TEST_P(Replicas, FollowTheZoneRuleWithMoreZonesThanAWordHasBits) {
  expect_zone_rule(in_zones(GetParam().even(100), 70), 15);
}

KEYWHEEL_SUITE(LopsidedReplicas, weighted);

TEST_P(LopsidedReplicas, CachedListsAgreeWithTheWalk) {
  const Cluster cluster = GetParam().with_weights({200, 1, 1, 0, 30, 1, 2, 0});
  expect_zone_rule(cluster, 200);
  // With four zones, the last has no weight at all.
  for (const std::size_t zones : {2, 4}) expect_zone_rule(in_zones(cluster, zones), 200);
}

}  // namespace
}  // namespace keywheel::test
