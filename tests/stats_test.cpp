// Stats, from the tables and from keys.

#include <gtest/gtest.h>

#include <keywheel/keywheel.hpp>

#include "support/lookups.hpp"
#include "support/report_oracle.hpp"
#include "support/subjects.hpp"

namespace keywheel::test {
namespace {

Stats counted(const Placement& placement, const Keys& keys) {
  const std::vector<std::string_view> all = views(keys);
  StatsCounter counter{placement};
  counter.add(std::span{all}.first(all.size() / 3));
  counter.add({});
  counter.add(std::span{all}.subspan(all.size() / 3));
  return counter.result();
}

KEYWHEEL_SUITE(SchemeStats, any_scheme);

TEST_P(SchemeStats, CountedFiguresAreThoseOfTheKeys) {
  const Keys keys = numbered_keys(2500);
  Cluster cluster = in_zones(GetParam().with_weights({1, 4, 0, 2, 1, 1}), 3);
  cluster.nodes[5].zone.clear();
  for (const std::uint32_t replicas : {1U, 3U}) {
    const Placement placement{keeping(cluster, replicas)};
    const Stats result = counted(placement, keys);
    EXPECT_EQ(result.basis, Basis::counted);
    EXPECT_EQ(result.keys, keys.size());
    EXPECT_EQ(result.replicas, replicas);
    expect_stats_match(result, cluster, pieces_of_keys(placement, placement, keys), &Piece::before);
    for (const auto* loads : {&result.nodes, &result.zones}) {
      for (const Load& load : *loads) {
        EXPECT_NEAR(static_cast<double>(load.keys), load.share * 2500 * replicas, 1e-6);
      }
    }
  }
}

TEST_P(SchemeStats, PredictWhatKeysDo) {
  const Placement placement{keeping(in_zones(GetParam().varied(6, 2), 3), 2)};
  const Stats predicted = stats(placement);
  EXPECT_EQ(predicted.basis, GetParam().has(exact_reports) ? Basis::exact : Basis::estimated);
  EXPECT_EQ(predicted.keys == 0, GetParam().has(exact_reports));
  const Stats seen = counted(placement, numbered_keys(40'000));
  for (std::size_t id = 0; id < 6; ++id) {
    EXPECT_NEAR(predicted.nodes[id].share, seen.nodes[id].share, 0.008) << id;
  }
}

TEST_P(SchemeStats, ShowSkewInTheKeys) {
  const Placement placement{GetParam().even(4)};
  const Stats result = counted(placement, Keys(100, "hot"));
  EXPECT_EQ(result.nodes[placement.locate("hot")].keys, 100U);
  EXPECT_DOUBLE_EQ(result.peak_to_fair, 4);
}

TEST_P(SchemeStats, AreZeroWithoutKeysOrNodes) {
  const Placement placement{GetParam().even(2)};
  expect_stats_match(counted(placement, {}), placement.cluster(), {}, &Piece::before);
  const Placement empty{GetParam().even(0)};
  expect_stats_match(stats(empty), empty.cluster(), {}, &Piece::before);
  expect_stats_match(counted(empty, numbered_keys(10)), empty.cluster(), {}, &Piece::before);
}

TEST(ExactStats, EqualASumOverEverySlotOrArc) {
  for (const Subject& subject : {Subject{"", "wheel", {{"slots", 1024}}, weighted},
                                 Subject{"", "ring", {{"points", 20}}, weighted},
                                 Subject{"", "ring", {{"hash", "md5"}}, weighted}}) {
    for (const Cluster& cluster :
         {subject.even(1), subject.with_weights({0, 0}),
          keeping(subject.with_weights({1, 0, 2}), 3), subject.varied(7, 1),
          keeping(in_zones(subject.varied(7, 2), 2), 3)}) {
      SCOPED_TRACE(format_cluster(cluster));
      const Placement placement{cluster};
      expect_stats_match(stats(placement), cluster, pieces_of_hashes(placement, placement),
                         &Piece::before);
    }
  }
}

TEST(Basis, HasAName) {
  EXPECT_EQ(to_string(Basis::exact), "exact");
  EXPECT_EQ(to_string(Basis::estimated), "estimated");
  EXPECT_EQ(to_string(Basis::counted), "counted");
}

}  // namespace
}  // namespace keywheel::test
