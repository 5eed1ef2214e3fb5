// Pins, and what makes them: rebalance, keep_level and assign.

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include <gmock/gmock.h>

#include <keywheel/detect.hpp>
#include <keywheel/keywheel.hpp>

#include "support/lookups.hpp"
#include "support/subjects.hpp"

namespace keywheel::test {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Subject subject(const std::string& scheme) {
  return {.scheme = scheme,
          .options = scheme == "wheel" ? Options{{"slots", 1 << 15}} : Options{},
          .traits = weighted,
          .names = NameStyle::host_port};
}

double excess_of(const Stats& before) {
  double excess = 0;
  for (const Load& load : before.nodes) excess += std::max(0.0, load.share - load.fair_share);
  return excess;
}

class Level : public ::testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Schemes, Level, ::testing::Values("wheel", "ring", "twemproxy", "nginx"));

TEST_P(Level, GivesEachNodeItsShareForNoMoreThanTheExcess) {
  const Placement before{subject(GetParam()).varied(12, 1)};
  const Placement after{parse_cluster(format_cluster(rebalance(before)))};
  const Plan result = plan(before, after);
  EXPECT_GT(result.before.peak_to_fair, 1.005);
  EXPECT_LT(result.after.peak_to_fair, 1.001);
  EXPECT_LT(result.moved, 1.1 * excess_of(result.before));
  EXPECT_EQ(rebalance(after), after.cluster());
  EXPECT_NE(after.fingerprint(), before.fingerprint());
  EXPECT_EQ(without_pins(after.cluster()), before.cluster());
  EXPECT_EQ(format_of(after.cluster()), 2U);
}

TEST_P(Level, APinPutsItsNodeBeforeTheSchemesOwnCandidates) {
  const Placement bare{keeping(subject(GetParam()).varied(8, 2), 3)};
  const Placement level{rebalance(bare)};
  std::size_t pinned = 0;
  for (const std::string& key : numbered_keys(4000)) {
    std::map<std::uint32_t, NodeId> by_rank;
    for (NodeId id = 0; id < 8; ++id) {
      for (const Pin& pin : level.node(id).pins) {
        if (pin.first <= bare.hash(key) && bare.hash(key) <= pin.last) by_rank[pin.rank] = id;
      }
    }
    NodeIds expected;
    for (const auto& [rank, id] : by_rank) expected.push_back(id);
    pinned += expected.size();
    for (const NodeId id : replica_ids(bare, key, 8)) {
      if (std::ranges::count(expected, id) == 0) expected.push_back(id);
    }
    ASSERT_EQ(replica_ids(level, key, 8), expected) << key;
    ASSERT_EQ(level.locate(key), expected[0]) << key;
  }
  EXPECT_GT(pinned, 100U);
}

TEST_P(Level, CountsCopiesAndKeepsThemInDifferentZones) {
  for (const std::size_t zones : {3, 4, 6}) {
    const Placement before{keeping(in_zones(subject(GetParam()).even(12), zones), 3)};
    const Placement after{rebalance(before)};
    const Plan result = plan(before, after);
    EXPECT_LT(result.after.peak_to_fair, 1.003) << zones;
    EXPECT_LT(result.by_server.copies_moved, 1.1 * excess_of(result.before)) << zones;
    for (const std::string& key : numbered_keys(1000)) {
      std::set<std::string> used;
      for (const NodeId id : replica_ids(after, key, 3)) used.insert(after.node(id).zone);
      ASSERT_EQ(used.size(), 3U) << key;
    }
  }
}

TEST(Pins, TheOrderOfTheNodesDoesNotMatter) {
  for (const char* scheme : {"wheel", "ring", "twemproxy"}) {
    Cluster cluster = keeping(in_zones(subject(scheme).varied(9, 3), 4), 2);
    const std::string expected = fingerprint(rebalance(Placement{cluster}));
    std::ranges::reverse(cluster.nodes);
    EXPECT_EQ(fingerprint(rebalance(Placement{cluster})), expected) << scheme;
  }
}

TEST_P(Level, ABudgetGoesToTheBusiest) {
  const Placement before{subject(GetParam()).even(12)};
  const double budget = excess_of(stats(before)) / 3;
  const Plan result = plan(before, Placement{rebalance(before, {.max_moved = budget})});
  EXPECT_LE(result.moved, budget);
  EXPECT_GT(result.moved, 0.9 * budget);
  for (const Move& move : result.moves)
    EXPECT_NEAR(result.after.nodes[move.from].to_fair(), result.after.peak_to_fair, 0.001);
}

TEST_P(Level, EditsStayLevelAndMoveNothingBetweenOtherNodes) {
  const Subject scheme = subject(GetParam());
  for (const std::uint32_t replicas : {1U, 2U}) {
    std::mt19937 random{replicas};
    Placement ring{rebalance(Placement{keeping(scheme.varied(10, 4), replicas)})};
    for (std::size_t step = 0; step < 6; ++step) {
      Cluster edited = ring.cluster();
      if (step % 3 == 0) edited.nodes.push_back(scheme.node(100 + step));
      const auto node =
          step % 3 == 0 ? edited.nodes.end() - 1 : edited.nodes.begin() + random() % 9;
      const std::string changed = node->name;
      if (step % 3 == 1) edited.nodes.erase(node);
      if (step % 3 == 2) node->weight = node->weight % 4 + 1;
      const Placement next{keep_level(ring.cluster(), edited)};
      ASSERT_LT(stats(next).peak_to_fair, replicas == 1 ? 1.001 : 1.01) << step;
      for (const std::string& key : numbered_keys(1000)) {
        const Names old = replica_names(ring, key, replicas);
        const Names now = replica_names(next, key, replicas);
        const auto gained = std::ranges::count_if(now, [&](const auto& name) {
          return name != changed && !std::ranges::count(old, name);
        });
        ASSERT_LE(gained,
                  std::ranges::count(old, changed) > std::ranges::count(now, changed) ? 1 : 0)
            << key << " at step " << step;
      }
      ring = next;
    }
  }
}

TEST_P(Level, StaysLevelWithFewerReplicas) {
  const Cluster level = rebalance(Placement{keeping(in_zones(subject(GetParam()).even(9), 4), 3)});
  EXPECT_LT(stats(Placement{keep_level(level, keeping(level, 1))}).peak_to_fair, 1.001);
}

TEST_P(Level, StaysLevelAfterAnEditThatNeedsNoPins) {
  const Cluster four = rebalance(Placement{subject(GetParam()).even(4)});
  Cluster one = four;
  one.nodes.resize(1);
  one = keep_level(four, one);
  EXPECT_TRUE(one.has_pins());
  EXPECT_LT(stats(Placement{keep_level(one, subject(GetParam()).even(5))}).peak_to_fair, 1.001);
}

TEST(Pins, AHashTagLeavesThemAsTheyAre) {
  for (const char* scheme : {"wheel", "twemproxy"}) {
    const Cluster level =
        keep_level(rebalance(Placement{subject(scheme).even(5)}), subject(scheme).even(6));
    Cluster tagged = level;
    tagged.options["hash_tag"] = std::string("[]");
    EXPECT_EQ(keep_level(level, tagged), normalized(tagged)) << scheme;
    EXPECT_EQ(keep_level(tagged, level), level) << scheme;
  }
}

TEST_P(Level, RequestsComeNearTheBestThatTheHottestKeyAllows) {
  const Keys keys = numbered_keys(5000);
  for (const double exponent : {0.7, 1.1}) {
    std::vector<double> odds;
    for (std::size_t rank = 1; rank <= keys.size(); ++rank)
      odds.push_back(std::pow(static_cast<double>(rank), -exponent));
    std::mt19937 random{1};
    std::discrete_distribution<std::size_t> zipf(odds.begin(), odds.end());
    const auto sample_of = [&](const Placement& ring, std::vector<std::uint64_t>& counts) {
      counts.assign(keys.size(), 0);
      for (int i = 0; i < 100'000; ++i) ++counts[zipf(random)];
      LoadSample sample{ring, Measure::requests};
      sample.add(views(keys), counts);
      return sample;
    };
    std::vector<std::uint64_t> counts;
    const Placement after{rebalance(sample_of(Placement{subject(GetParam()).even(12)}, counts))};
    std::vector<std::uint64_t> loads(12);
    for (std::size_t i = 0; i < keys.size(); ++i) loads[after.locate(keys[i])] += counts[i];
    const double best = std::max(100'000.0 / 12, static_cast<double>(std::ranges::max(counts)));
    EXPECT_LT(static_cast<double>(std::ranges::max(loads)), 1.02 * best) << exponent;
    EXPECT_LT(plan(after, Placement{rebalance(sample_of(after, counts))}).moved, 0.002) << exponent;
  }
}

TEST(Pins, HashwheelAndMaglevAreLevelledToo) {
  for (const char* scheme : {"hashwheel", "maglev"}) {
    const Placement before{keeping(subject(scheme).varied(7, 1), 2)};
    const Placement after{rebalance(before)};
    StatsCounter counter{after};
    counter.add(views(numbered_keys(50'000)));
    EXPECT_GT(stats(before).peak_to_fair, 1.02) << scheme;
    EXPECT_LT(stats(after).peak_to_fair, 1.003) << scheme;
    EXPECT_LT(counter.result().peak_to_fair, 1.05) << scheme;
    for (const std::string& key : numbered_keys(1000))
      ASSERT_EQ(after.locate(key), replica_ids(after, key, 2)[0]) << scheme;
  }
}

TEST(Pins, ASampleOfManyKeysStillKnowsItsHottest) {
  const Placement before{subject("twemproxy").even(4)};
  LoadSample sample{before, Measure::bytes};
  sample.add_hash(12'345, 1'000'000);
  for (std::uint64_t i = 0; i < 1'200'000; ++i) sample.add_hash(i * 2'654'435'761U, 1);
  EXPECT_LT(sample.spread_on(Placement{rebalance(sample)}).peak_to_fair, 1.02 * 4 / 2.2);
}

TEST(Pins, AnEditThatMovesNothingKeepsThemAndAnotherSchemeDropsThem) {
  const Cluster level = rebalance(Placement{subject("wheel").even(5)});
  Cluster edited = without_pins(level);
  edited.nodes[0].address = "elsewhere:1";
  EXPECT_EQ(fingerprint(keep_level(level, edited)), fingerprint(level));
  edited.options.clear();
  edited.scheme = "ring";
  EXPECT_LT(stats(Placement{keep_level(level, edited)}).peak_to_fair, 1.001);
  edited.scheme = "jump";
  EXPECT_FALSE(keep_level(level, edited).has_pins());
  EXPECT_THAT([&] { std::ignore = rebalance(Placement{edited}); },
              ThrowsMessage<Error>(HasSubstr("the jump scheme cannot be levelled")));
}

TEST(Pins, ARingThatWasEvenAlreadyStaysLevel) {
  const Cluster one = rebalance(Placement{subject("twemproxy").even(1)});
  EXPECT_LT(stats(Placement{keep_level(one, subject("twemproxy").even(4))}).peak_to_fair, 1.001);
}

TEST(Pins, AreKeptOnlyByAnExplanationOfTheSameRing) {
  const Cluster level = rebalance(Placement{subject("twemproxy").even(4)});
  Explanation explanation;
  explanation.scheme = "twemproxy";
  EXPECT_EQ(explanation.applied_to(level).nodes, level.nodes);
  explanation.scheme = "jump";
  EXPECT_FALSE(explanation.applied_to(level).has_pins());
}

TEST(Pins, TheirTextIsAStoredFormat) {
  const auto file = [](const std::string& pins, const std::string& others = "") {
    return R"({"keywheel": 2, "scheme": "nginx", "nodes": [{"name": "a:1", "pins": ")" + pins +
           R"("}, {"name": "b:1", "pins": ")" + others + "\"}]}";
  };
  const Cluster cluster = parse_cluster(file("EBCgBA..ABA"));
  EXPECT_EQ(cluster.nodes[0].pins, (std::vector<Pin>{{16, 63, 0}, {576, 591, 0}, {1, 1, 2}}));
  EXPECT_THAT(format_cluster(cluster), HasSubstr(R"("pins": "EBCgBA..ABA")"));
  for (const char* damaged : {"EB", "EBg", "E", "EB C", "A______________A", "gCAA"}) {
    EXPECT_THAT([&] { std::ignore = parse_cluster(file(damaged)); },
                ThrowsMessage<Error>(HasSubstr(R"(node "a:1": pins: the text is damaged)")));
  }
  EXPECT_THAT([&] { std::ignore = parse_cluster(file("EBC", "EDA")); },
              ThrowsMessage<Error>(HasSubstr(R"(node "b:1": pins: they overlap those of "a:1")")));
  EXPECT_THAT([&] { std::ignore = parse_cluster(file("gBBA")); },
              ThrowsMessage<Error>(HasSubstr("outside this scheme's hash space")));
}

std::map<std::string, int> counts_of(const Assignment& assignment) {
  std::map<std::string, int> counts;
  for (const auto& [shard, node] : assignment) ++counts[node];
  return counts;
}

TEST(Assign, SharesToWithinOneAndMovesTheFewest) {
  std::mt19937 random{1};
  Assignment last;
  for (int step = 0; step < 100; ++step) {
    Cluster workers = subject("wheel").even(1 + random() % 12);
    workers.nodes.erase(workers.nodes.begin(),
                        workers.nodes.begin() + random() % workers.nodes.size());
    Keys shards = numbered_keys(random() % 300);
    const Assignment next = assign(workers, shards, last);
    std::ranges::shuffle(shards, random);
    std::ranges::shuffle(workers.nodes, random);
    ASSERT_EQ(assign(workers, shards, last), next);
    ASSERT_EQ(assign(workers, shards, next), next);

    const int least = static_cast<int>(shards.size() / workers.nodes.size());
    int extras = static_cast<int>(shards.size() % workers.nodes.size());
    std::map<std::string, int> counts = counts_of(next);
    std::erase_if(last, [&](const auto& entry) { return !next.contains(entry.first); });
    std::map<std::string, int> had = counts_of(last);
    int could_stay = 0;
    for (const Node& node : workers.nodes) {
      ASSERT_THAT(counts[node.name], ::testing::AnyOf(least, least + 1));
      could_stay +=
          std::min(had[node.name], least) + (had[node.name] > least && extras-- > 0 ? 1 : 0);
    }
    ASSERT_EQ(std::ranges::count_if(
                  last, [&](const auto& was) { return next.at(was.first) == was.second; }),
              could_stay);
    last = next;
  }
}

TEST(RebalanceSlots, GivesANodeWithNoSlotItsShareOfTheSpaceOrOfALoad) {
  const Placement before{
      {.scheme = "redis-cluster",
       .nodes = {{.name = "a", .points = {0, 8191}}, {.name = "b", .points = {16383}}, {"new"}}}};
  ASSERT_EQ(stats(before).nodes[2].share, 0);
  EXPECT_NEAR(stats(Placement(rebalance(before))).nodes[2].share, 1.0 / 3, 0.001);

  LoadSample sample(before, Measure::keys);
  for (const std::string& key : numbered_keys(30000)) sample.add_hash(before.hash(key), 1);
  EXPECT_NEAR(sample.spread_on(Placement(rebalance(sample))).nodes[2].share, 1.0 / 3, 0.01);
}

TEST(Assign, FollowsWeightsAndRefusesWhatCannotBeDone) {
  const Cluster workers{.nodes = {{"a", 1}, {"b", 3}, {"c", 0}}};
  EXPECT_EQ(counts_of(assign(workers, numbered_keys(100))),
            (std::map<std::string, int>{{"a", 25}, {"b", 75}}));
  EXPECT_THAT([&] { std::ignore = assign(workers, Keys{"x", "x"}); },
              ThrowsMessage<Error>(HasSubstr("listed twice")));
  EXPECT_THROW(std::ignore = assign({}, Keys{"x"}), Error);
}

}  // namespace
}  // namespace keywheel::test
