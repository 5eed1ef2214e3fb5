// Plans: exact, estimated and counted.

#include <algorithm>
#include <cmath>
#include <tuple>

#include <gtest/gtest.h>

#include <keywheel/keywheel.hpp>

#include "support/lookups.hpp"
#include "support/report_oracle.hpp"
#include "support/subjects.hpp"

namespace keywheel::test {
namespace {

using Range = std::tuple<std::uint64_t, std::uint64_t, NodeId, NodeId>;

std::vector<Range> moved_ranges(const Placement& before, const Placement& after) {
  std::vector<Range> ranges;
  for_each_moved_range(before, after, [&](const MovedRange& range) {
    ranges.emplace_back(range.first, range.last, range.from, range.to);
  });
  return ranges;
}

/// Checks every figure and every listed key against one lookup at a time.
void expect_counter_matches(const Placement& before, const Placement& after, const Keys& keys) {
  using Listed = std::tuple<std::string_view, NodeId, NodeId>;
  std::vector<Listed> expected;
  for (const std::string& key : keys) {
    const NodeId from = before.locate(key);
    const NodeId to = after.locate(key);
    if (name_of(before, from) != name_of(after, to)) expected.emplace_back(key, from, to);
  }

  const std::vector<std::string_view> all = views(keys);
  PlanCounter counter{before, after};
  std::vector<Listed> listed;
  for (std::size_t start = 0, size = 0; start < all.size(); start += size, size = size * 9 + 1) {
    const auto batch = std::span{all}.subspan(start, std::min(size, all.size() - start));
    for (const MovedKey& key : counter.add(batch)) listed.emplace_back(key.key, key.from, key.to);
  }
  EXPECT_EQ(listed, expected);

  const Plan result = counter.result();
  EXPECT_EQ(result.basis, Basis::counted);
  EXPECT_EQ(result.keys, keys.size());
  EXPECT_EQ(result.moved_keys, expected.size());
  for (const Move& move : result.moves) {
    EXPECT_NEAR(static_cast<double>(move.keys), move.share * static_cast<double>(keys.size()),
                1e-6);
  }
  expect_plan_matches(result, before, after, pieces_of_keys(before, after, keys));
}

/// Edits of every kind to a cluster of at least four nodes.
std::vector<Cluster> edits_of(const Cluster& base) {
  std::vector<Cluster> edits{base};
  const auto edit = [&]() -> Cluster& { return edits.emplace_back(base); };
  edit().nodes.push_back({.name = "new", .weight = 2});
  remove_nodes(edit(), {base.nodes[1].name});
  edit().nodes[2].weight += 3;
  edit().nodes[2].weight = 0;
  edit().nodes[0].name = "renamed";
  edit().nodes[3].zone = "elsewhere";
  edit().replicas += 1;
  edit().nodes.clear();
  Cluster& several = edit();
  several.nodes[0].weight += 1;
  several.nodes[1].name = "swapped";
  std::reverse(several.nodes.begin(), several.nodes.end());
  // These move keys between unchanged nodes.
  edit().options[base.scheme == "wheel" ? "slots" : "points"] = base.scheme == "wheel" ? 1024 : 7;
  if (base.scheme == "ring") edit().nodes[0].points = {0, 1U << 30U, 3U << 30U};
  return edits;
}

const Subject small_wheel{"wheel", "wheel", {{"slots", 256}}, weighted};
const Subject small_ring{"ring", "ring", {{"points", 10}}, weighted};
const Subject narrow_ring{"narrow_ring", "ring", {{"points", 10}, {"hash", "murmur3"}}, weighted};

class SmallTables : public testing::TestWithParam<Subject> {
 protected:
  static void on_every_edit(const std::function<void(const Placement&, const Placement&)>& check) {
    const Cluster plain = GetParam().varied(6, 1);
    for (const Cluster& base : {plain, keeping(in_zones(plain, 2), 3)}) {
      for (const Cluster& edited : edits_of(base)) {
        SCOPED_TRACE(format_cluster(base) + format_cluster(edited));
        const Placement one{base};
        const Placement other{edited};
        check(one, other);
        check(other, one);
        if (HasFailure()) return;
      }
    }
  }
};
INSTANTIATE_TEST_SUITE_P(Plans, SmallTables, testing::Values(small_wheel, small_ring, narrow_ring),
                         testing::PrintToStringParamName());

TEST_P(SmallTables, AnExactPlanEqualsASumOverEverySlotOrArc) {
  on_every_edit([](const Placement& before, const Placement& after) {
    const Plan result = plan(before, after);
    EXPECT_EQ(result.basis, Basis::exact);
    EXPECT_EQ(result.keys + result.moved_keys, 0U);
    expect_plan_matches(result, before, after, pieces_of_hashes(before, after));
  });
}

TEST_P(SmallTables, ACountedPlanEqualsASumOverItsKeys) {
  on_every_edit([](const Placement& before, const Placement& after) {
    expect_counter_matches(before, after, numbered_keys(150));
  });
}

TEST_P(SmallTables, RangesAreOrderedJoinedAndAddUpToThePlan) {
  on_every_edit([](const Placement& before, const Placement& after) {
    const int bits = GetParam().options.contains("hash") ? 32 : 64;
    const std::vector<Range> ranges = moved_ranges(before, after);
    double share = 0;
    for (std::size_t i = 0; i < ranges.size(); ++i) {
      const auto [first, last, from, to] = ranges[i];
      ASSERT_LE(first, last);
      ASSERT_NE(name_of(before, from), name_of(after, to));
      for (const std::uint64_t hash : {first, first + (last - first) / 2, last}) {
        ASSERT_EQ(before.locate_hash(hash), from) << hash;
        ASSERT_EQ(after.locate_hash(hash), to) << hash;
      }
      share += std::ldexp(static_cast<double>(last - first) + 1, -bits);
      if (i == 0) continue;
      const auto [ignored, previous_last, previous_from, previous_to] = ranges[i - 1];
      ASSERT_LT(previous_last, first);
      ASSERT_FALSE(previous_last + 1 == first && previous_from == from && previous_to == to);
    }
    EXPECT_NEAR(share, plan(before, after).moved, 1e-9);
  });
}

KEYWHEEL_SUITE(SchemePlans, any_scheme);

TEST_P(SchemePlans, CountKeysAndPredictThem) {
  for (const std::uint32_t replicas : {1U, 3U}) {
    const Placement before{keeping(GetParam().even(5), replicas)};
    const Placement after{keeping(GetParam().even(6), replicas)};
    expect_counter_matches(before, after, numbered_keys(2000));

    const Keys keys = numbered_keys(30'000);
    PlanCounter counter{before, after};
    counter.add(views(keys));
    const Plan predicted = plan(before, after);
    EXPECT_EQ(predicted.basis, GetParam().has(exact_reports) ? Basis::exact : Basis::estimated);
    EXPECT_NEAR(predicted.minimum, 1.0 / 6, 1e-12);
    EXPECT_NEAR(predicted.moved, counter.result().moved, 0.012);
    EXPECT_NEAR(predicted.copies_moved, counter.result().copies_moved, 0.012);
  }
}

TEST_P(SchemePlans, MoveEverythingToOrFromAnEmptyCluster) {
  const Placement none{GetParam().even(0)};
  const Placement some{GetParam().even(3)};
  EXPECT_NEAR(plan(none, some).moved, 1, 1e-9);
  EXPECT_NEAR(plan(some, none).moved, 1, 1e-9);
  expect_plan_matches(plan(none, none), none, none, {});
}

TEST_P(SchemePlans, CountKeysAgainstAnotherScheme) {
  const Cluster cluster = GetParam().varied(5, 2);
  const Cluster other{.scheme = "ring", .options = {{"hash_tag", "y7"}}, .nodes = cluster.nodes};
  expect_counter_matches(Placement{cluster}, Placement{other}, numbered_keys(1000));
}

TEST(Plans, OverNoKeysMoveNothing) {
  expect_counter_matches(Placement{small_wheel.even(2)}, Placement{small_wheel.even(3)}, {});
}

TEST(Plans, CountKeysOnLargeClusters) {
  const Subject ring{.scheme = "ring", .options = {{"points", 2}}};
  expect_counter_matches(Placement{ring.even(1200)}, Placement{ring.even(1100, 1)},
                         numbered_keys(3000));
}

TEST(Plans, AreEstimatedBetweenDifferentKeyHashes) {
  const Placement before{Subject{.scheme = "ring", .options = {{"hash", "md5"}}}.even(4)};
  for (const char* hash : {"murmur3", "xxh3"}) {
    const Placement after{Subject{.scheme = "ring", .options = {{"hash", hash}}}.even(4)};
    const Plan result = plan(before, after);
    EXPECT_EQ(result.basis, Basis::estimated);
    EXPECT_DOUBLE_EQ(result.moved,
                     static_cast<double>(result.moved_keys) / static_cast<double>(result.keys));
    EXPECT_NEAR(result.moved, 0.75, 0.02);
    EXPECT_NEAR(result.between_unchanged, result.moved, 1e-9);
    EXPECT_EQ(result.minimum, 0);
    EXPECT_EQ(plan(before, after).moved_keys, result.moved_keys);
    EXPECT_THROW(moved_ranges(before, after), Error);
  }
}

TEST(Plans, AreNotExactWhenTheHashTagChanges) {
  const Cluster cluster = small_wheel.even(4);
  Cluster tagged = cluster;
  tagged.options["hash_tag"] = "{}";
  EXPECT_EQ(plan(Placement{cluster}, Placement{tagged}).basis, Basis::estimated);
  EXPECT_EQ(plan(Placement{tagged}, Placement{tagged}).basis, Basis::exact);
}

TEST(Plans, AreExactBetweenAWheelAndARingOnTheSameHash) {
  const Placement before{small_ring.even(4)};
  const Placement after{small_wheel.even(5)};
  const Plan result = plan(before, after);
  EXPECT_EQ(result.basis, Basis::exact);
  expect_plan_matches(result, before, after, pieces_of_hashes(before, after));
}

TEST(Plans, SplitARangeThatWrapsRound) {
  Cluster cluster{.scheme = "ring",
                  .options = {{"hash", "md5"}},
                  .nodes = {{.name = "a", .points = {100}}, {.name = "b", .points = {200}}}};
  const Placement before{cluster};
  cluster.nodes.push_back({.name = "c", .points = {50, 120, 150}});
  EXPECT_EQ(moved_ranges(before, Placement{cluster}),
            (std::vector<Range>{{0, 50, 0, 2}, {101, 150, 1, 2}, {201, UINT32_MAX, 0, 2}}));
}

TEST(Plans, ListAddressChangesOfNodesThatStay) {
  const Placement before{{.nodes = {{.name = "a", .address = "old:1"},
                                    {.name = "b"},
                                    {.name = "c"},
                                    {.name = "gone", .address = "old:2"}}}};
  const Placement after{{.nodes = {{.name = "new", .address = "old:2"},
                                   {.name = "a", .address = "new:1"},
                                   {.name = "b", .address = "new:2"},
                                   {.name = "c", .address = "c"}}}};
  for (const Plan& result : {plan(before, after), PlanCounter{before, after}.result()}) {
    std::vector<Names> changes;
    for (const AddressChange& change : result.address_changes) {
      changes.push_back({change.node, change.from, change.to});
    }
    EXPECT_EQ(changes, (std::vector<Names>{{"a", "old:1", "new:1"}, {"b", "b", "new:2"}}));
  }
}

}  // namespace
}  // namespace keywheel::test
