// What an edit to the cluster may move, and what it may not.

#include <algorithm>
#include <random>

#include <gtest/gtest.h>

#include <keywheel/keywheel.hpp>

#include "support/lookups.hpp"
#include "support/subjects.hpp"

namespace keywheel::test {
namespace {

/// Checks that keys move, and only from `smaller`'s other nodes to `node`. Read backwards, it is
/// also the check for a removal or a cut in weight.
void expect_only_gain(const Cluster& smaller, const Cluster& larger, const std::string& node) {
  const Keys keys = numbered_keys(3000);
  const Placement before{smaller};
  const Placement after{larger};
  const Names was = owner_names(before, keys);
  const Names now = owner_names(after, keys);
  EXPECT_NE(was, now);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    ASSERT_TRUE(now[i] == was[i] || now[i] == node) << keys[i] << ": " << was[i] << " > " << now[i];
  }
  // An exact plan sees the slots and ranges that the keys missed.
  EXPECT_EQ(plan(before, after).between_unchanged, 0);
}

KEYWHEEL_SUITE(History, any_scheme);

TEST_P(History, UndoingAChangeRestoresEveryOwner) {
  const Keys keys = numbered_keys(2000);
  Cluster cluster = GetParam().varied(9, 1);
  const Names original = owner_names(Placement{cluster}, keys);

  // Going through Placement::cluster() would show any state that a build leaves in the cluster.
  cluster.nodes.push_back(GetParam().node(9, 1));
  const Placement grown{cluster};
  EXPECT_NE(owner_names(grown, keys), original);
  cluster = grown.cluster();
  remove_nodes(cluster, {cluster.nodes.back().name});
  EXPECT_EQ(owner_names(Placement{cluster}, keys), original);
}

KEYWHEEL_SUITE(Append, minimal_on_append);

TEST_P(Append, MovesKeysOnlyToTheNewNode) {
  for (const std::size_t nodes : {2, 3, 10, 65}) {
    const Cluster larger = GetParam().varied(nodes, nodes);
    Cluster smaller = larger;
    smaller.nodes.pop_back();
    expect_only_gain(smaller, larger, larger.nodes.back().name);
  }
}

KEYWHEEL_SUITE(AnyChange, minimal_on_any_change);

TEST_P(AnyChange, RemovingANodeMovesOnlyItsKeys) {
  const Cluster larger = GetParam().varied(12, 2);
  for (const std::size_t leaver : {0, 5, 11}) {
    Cluster smaller = larger;
    remove_nodes(smaller, {larger.nodes[leaver].name});
    expect_only_gain(smaller, larger, larger.nodes[leaver].name);
  }
}

TEST_P(AnyChange, AddingANodeChangesAtMostOneReplica) {
  const Keys keys = numbered_keys(400);
  const Cluster plain = keeping(GetParam().varied(11, 3), 3);
  // With 11 zones, the new node brings a zone with it.
  for (const Cluster& larger :
       {plain, in_zones(plain, 2), in_zones(plain, 4), in_zones(plain, 11)}) {
    Cluster smaller = larger;
    smaller.nodes.pop_back();
    const Placement before{smaller};
    const Placement after{larger};
    std::size_t changed = 0;
    for (const std::string& key : keys) {
      for (const std::size_t count : {2, 3, 5}) {
        NodeIds gained = replica_ids(after, key, count);
        for (const NodeId id : replica_ids(before, key, count)) std::erase(gained, id);
        ASSERT_TRUE(gained.empty() || gained == NodeIds{10}) << key << ", " << count << " replicas";
        changed += gained.size();
      }
    }
    EXPECT_GT(changed, 0U);
  }
}

KEYWHEEL_SUITE(Reweighting, weighted | minimal_on_any_change);

TEST_P(Reweighting, MovesKeysOnlyToOrFromThatNode) {
  std::vector<Cluster> steps;
  for (const std::uint32_t weight : {0, 1, 2, 7, 300}) {
    steps.push_back(GetParam().with_weights({3, 1, weight, 2, 1}));
  }
  for (std::size_t i = 1; i < steps.size(); ++i) {
    expect_only_gain(steps[i - 1], steps[i], steps[i].nodes[2].name);
  }
}

TEST_P(Reweighting, WeightZeroIsLikeBeingAbsent) {
  const Cluster drained = GetParam().with_weights({2, 0, 1, 3});
  Cluster absent = drained;
  remove_nodes(absent, {drained.nodes[1].name});
  const Keys keys = numbered_keys(2000);
  EXPECT_EQ(owner_names(Placement{drained}, keys), owner_names(Placement{absent}, keys));
}

KEYWHEEL_SUITE(NodeOrder, order_independent);

TEST_P(NodeOrder, NeverMatters) {
  const Keys keys = numbered_keys(500);
  Cluster cluster = keeping(in_zones(GetParam().varied(14, 4), 3), 2);
  const Placement original{cluster};
  for (std::uint64_t seed = 0; seed < 3; ++seed) {
    std::shuffle(cluster.nodes.begin(), cluster.nodes.end(), std::mt19937_64{seed});
    const Placement shuffled{cluster};
    EXPECT_EQ(shuffled.cluster().nodes, cluster.nodes);
    EXPECT_EQ(plan(original, shuffled).copies_moved, 0);
    for (const std::string& key : keys) {
      ASSERT_EQ(replica_names(shuffled, key, 4), replica_names(original, key, 4)) << key;
    }
  }
}

TEST_P(NodeOrder, ANodeThatLeavesAndReturnsGetsItsKeysBack) {
  const Keys keys = numbered_keys(2000);
  Cluster cluster = GetParam().varied(8, 5);
  const Names original = owner_names(Placement{cluster}, keys);
  const Node leaver = cluster.nodes[2];
  remove_nodes(cluster, {leaver.name});
  cluster = Placement{cluster}.cluster();
  cluster.nodes.push_back(leaver);
  EXPECT_EQ(owner_names(Placement{cluster}, keys), original);
}

KEYWHEEL_SUITE(Addresses, ignores_address);

TEST_P(Addresses, MoveNoKey) {
  const Keys keys = numbered_keys(1000);
  Cluster cluster = GetParam().varied(6, 6);
  const Names original = owner_names(Placement{cluster}, keys);
  cluster.nodes[1].address = "192.0.2.1:6379";
  EXPECT_EQ(owner_names(Placement{cluster}, keys), original);
}

}  // namespace
}  // namespace keywheel::test
