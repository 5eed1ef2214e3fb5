// The fingerprint changes when something that decides placement does, and only then.

#include <algorithm>
#include <map>

#include <gmock/gmock.h>

#include <keywheel/keywheel.hpp>

#include "support/lookups.hpp"
#include "support/subjects.hpp"

namespace keywheel::test {
namespace {

void expect_all_differ(const std::vector<Cluster>& clusters) {
  std::map<std::string, std::size_t> seen;
  for (std::size_t i = 0; i < clusters.size(); ++i) {
    const auto [other, is_new] = seen.emplace(fingerprint(clusters[i]), i);
    EXPECT_TRUE(is_new) << "clusters " << other->second << " and " << i;
  }
}

KEYWHEEL_SUITE(Fingerprint, any_scheme);

TEST_P(Fingerprint, IsTheSameHoweverTheClusterIsSpelled) {
  const Cluster cluster = in_zones(GetParam().varied(5, 1), 2);
  const std::string expected = fingerprint(cluster);
  EXPECT_THAT(expected, testing::MatchesRegex("[0-9a-f]{16}"));
  EXPECT_EQ(Placement{cluster}.fingerprint(), expected);
  EXPECT_EQ(fingerprint(parse_cluster(format_cluster(cluster))), expected);

  Cluster as_text = normalized(cluster);
  for (auto& [name, value] : as_text.options) value = to_string(value);
  as_text.backend = "redis";
  EXPECT_EQ(fingerprint(as_text), expected);
}

TEST_P(Fingerprint, CoversAddressesAndOrderOnlyIfTheSchemeDoes) {
  const Cluster cluster = GetParam().varied(5, 1);
  Cluster reversed = cluster;
  std::reverse(reversed.nodes.begin(), reversed.nodes.end());
  EXPECT_EQ(fingerprint(reversed) == fingerprint(cluster), GetParam().has(order_independent));
  Cluster moved = cluster;
  moved.nodes[2].address = "192.0.2.1:6379";
  EXPECT_EQ(fingerprint(moved) == fingerprint(cluster), GetParam().has(ignores_address));
}

TEST_P(Fingerprint, CoversEachInputToPlacement) {
  const Cluster base = in_zones(GetParam().varied(5, 1), 2);
  std::vector<Cluster> clusters{base};
  const auto variant = [&]() -> Cluster& { return clusters.emplace_back(base); };
  variant().nodes.pop_back();
  variant().nodes.push_back(GetParam().node(5));
  variant().nodes[0].name = GetParam().node(6).name;
  variant().nodes[0].zone = "zone1";
  variant().nodes[0].zone.clear();
  variant().replicas = 2;
  if (GetParam().has(weighted)) {
    variant().nodes[0].weight += 1;
    variant().nodes[1].weight += 1;
    variant().nodes[1].weight = 0;
  }
  if (GetParam().has(hash_tags)) {
    variant().options["hash_tag"] = "{}";
    variant().options["hash_tag"] = "[]";
  }
  expect_all_differ(clusters);
}

TEST(Fingerprints, CoverTheSchemeAndItsOptions) {
  std::vector<Cluster> clusters;
  for (const Subject& subject : subjects()) clusters.push_back(subject.even(3));
  clusters.push_back(Subject{.scheme = "ring", .options = {{"points", 127}}}.even(3));
  expect_all_differ(clusters);
}

TEST(Fingerprints, CoverExplicitPoints) {
  const auto ring = [](const std::vector<std::uint64_t>& a, const std::vector<std::uint64_t>& b) {
    return Cluster{.scheme = "ring",
                   .nodes = {{.name = "a", .points = a}, {.name = "b", .points = b}}};
  };
  expect_all_differ({ring({}, {}), ring({1}, {}), ring({1}, {2, 3}), ring({1, 2}, {3}),
                     ring({1, 2}, {3 + (std::uint64_t{1} << 32)})});
}

TEST(Fingerprints, DoNotRunFieldsTogether) {
  expect_all_differ({
      {.nodes = {{.name = "ab"}, {.name = "c"}}},
      {.nodes = {{.name = "a"}, {.name = "bc"}}},
      {.nodes = {{.name = "a", .zone = "b"}, {.name = "c", .zone = "b"}}},
      {.nodes = {{.name = "a1", .weight = 1}, {.name = "c"}}},
      {.nodes = {{.name = "a", .weight = 11}, {.name = "c"}}},
  });
}

}  // namespace
}  // namespace keywheel::test
