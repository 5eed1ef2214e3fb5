// What is peculiar to the `ring` scheme.

#include <algorithm>
#include <map>
#include <random>

#include <gtest/gtest.h>

#include <keywheel/keywheel.hpp>

#include "support/lookups.hpp"
#include "support/subjects.hpp"

namespace keywheel::test {
namespace {

Cluster ring_of(const char* hash, const std::vector<Node>& nodes) {
  return {.scheme = "ring", .options = {{"hash", hash}}, .nodes = nodes};
}

TEST(Ring, HashesMatchTheirPublishedValues) {
  const auto hash = [](const char* name, std::string_view key) {
    return Placement{ring_of(name, {{.name = "a"}})}.hash(key);
  };
  EXPECT_EQ(hash("xxh3", ""), 0x2D06800538D394C2U);
  EXPECT_EQ(hash("md5", ""), 0xD98C1DD4U);
  EXPECT_EQ(hash("md5", "abc"), 0x98500190U);
  EXPECT_EQ(hash("murmur3", "The quick brown fox jumps over the lazy dog"), 0x2E4FF723U);
}

TEST(Ring, LighteningANodeMovesTheKnownKeys) {
  Cluster cluster = ring_of("fnv1a-mix", {{"P", 1}, {"Q", 3}, {"R", 1}, {"S", 2}});
  const Placement before{cluster};
  EXPECT_EQ(before.point_count(), 896U);
  cluster.nodes[1].weight = 1;
  const Placement after{cluster};

  const Keys keys = numbered_keys(4000);
  PlanCounter counter{before, after};
  counter.add(views(keys));
  const Plan result = counter.result();
  std::map<std::string, std::uint64_t> moves;
  for (const Move& move : result.moves) {
    moves[name_of(before, move.from) + name_of(after, move.to)] = move.keys;
  }
  EXPECT_EQ(moves, (decltype(moves){{"QP", 217}, {"QR", 276}, {"QS", 455}}));
}

TEST(Ring, CollidingPointsGoToTheSmallerNameInEitherOrder) {
  for (const char* hash : {"xxh3", "md5"}) {
    // "é" starts with a byte that is negative as a char, and sorts last.
    std::vector<Node> nodes{{.name = "é", .points = {500}},
                            {.name = "b", .points = {500, 500}},
                            {.name = "a", .points = {500}},
                            {.name = "c", .points = {900}}};
    for (const std::uint32_t cached : {1U, 1U, 4U, 4U}) {
      std::reverse(nodes.begin(), nodes.end());
      const Placement placement{keeping(ring_of(hash, nodes), cached)};
      EXPECT_EQ(name_of(placement, placement.locate_hash(500)), "a");
      EXPECT_EQ(name_of(placement, placement.locate_hash(501)), "c");
      EXPECT_EQ(replica_names(placement, "past every point", 4), (Names{"a", "b", "é", "c"}));
    }
  }
}

TEST(Ring, ANarrowHashIgnoresTheHighBits) {
  const Placement placement{
      ring_of("md5", {{.name = "a", .points = {10}}, {.name = "b", .points = {20}}})};
  EXPECT_EQ(placement.locate_hash((std::uint64_t{7} << 32) + 15), 1U);
}

TEST(Ring, ExplicitPointsReplaceHashedOnesUnlessTheWeightIsZero) {
  const Placement placement{ring_of("xxh3", {{.name = "a", .weight = 5, .points = {1, 2}},
                                             {.name = "b", .weight = 0, .points = {3}},
                                             {.name = "c"}})};
  EXPECT_EQ(placement.point_count(), 2U + 128U);
  EXPECT_EQ(placement.locate_hash(3), 2U);
}

// The index expects hashed points to be spread evenly. These are not.
TEST(Ring, FindsTheNextPointHoweverPointsAreBunched) {
  for (const auto& [hash, top] :
       std::map<std::string, std::uint64_t>{{"xxh3", UINT64_MAX}, {"md5", UINT32_MAX}}) {
    for (const std::uint64_t spread : {std::uint64_t{3000}, top >> 12, top >> 3, top}) {
      for (const std::uint64_t start : {std::uint64_t{0}, (top - spread) / 2, top - spread}) {
        std::mt19937_64 random{start ^ spread};
        Cluster cluster = ring_of(hash.c_str(), {{"a"}, {"b"}, {"c"}, {"d"}, {"e"}});
        std::map<std::uint64_t, NodeId> points{{start, 0}, {start + spread, 1}};
        while (points.size() < 600) points.emplace(start + random() % spread, random() % 5);
        for (const auto& [point, id] : points) cluster.nodes[id].points.push_back(point);
        const Placement placement{cluster};
        const auto expected = [&](std::uint64_t at) {
          const auto next = points.lower_bound(at);
          return (next == points.end() ? points.begin() : next)->second;
        };

        for (const auto& [point, id] : points) {
          for (const std::uint64_t at : {(point - 1) & top, point, (point + 1) & top}) {
            ASSERT_EQ(placement.locate_hash(at), expected(at)) << hash << " at " << at;
          }
        }
        const Keys keys = numbered_keys(400);
        NodeIds owners;
        for (const std::string& key : keys) owners.push_back(expected(placement.hash(key)));
        on_every_kernel([&] {
          NodeIds batch(keys.size());
          placement.locate_many(views(keys), batch);
          EXPECT_EQ(batch, owners);
        });
      }
    }
  }
}

TEST(Ring, TakesAtMostSixteenBytesAPoint) {
  for (const char* hash : {"xxh3", "md5"}) {
    for (const std::size_t nodes : {10, 65, 1000}) {
      const Placement placement{Subject{.scheme = "ring", .options = {{"hash", hash}}}.even(nodes)};
      EXPECT_GE(placement.memory_bytes(), 2 * placement.point_count());
      EXPECT_LE(placement.memory_bytes(), 16 * placement.point_count()) << hash << ", " << nodes;
    }
  }
}

}  // namespace
}  // namespace keywheel::test
