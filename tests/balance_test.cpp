// How evenly keys are shared out.

#include <algorithm>

#include <gtest/gtest.h>

#include <keywheel/keywheel.hpp>

#include "support/lookups.hpp"
#include "support/subjects.hpp"

namespace keywheel::test {
namespace {

/// The busiest node over its fair share, as the median over sets of names for new clusters.
double median_peak(const Subject& subject, std::size_t nodes, std::size_t name_sets) {
  std::vector<double> peaks;
  for (std::size_t name_set = 0; name_set < name_sets; ++name_set) {
    Cluster cluster = subject.even(nodes, name_set);
    size_for_nodes(cluster);
    peaks.push_back(stats(Placement{cluster}).peak_to_fair);
  }
  std::sort(peaks.begin(), peaks.end());
  EXPECT_GE(peaks.front(), 1 - 1e-9);
  return peaks[peaks.size() / 2];
}

KEYWHEEL_SUITE(Balance, any_scheme);

TEST_P(Balance, TenEqualNodesMeetTheSchemesBound) {
  EXPECT_LE(median_peak(GetParam(), 10, 9), GetParam().peak_at_10);
}

KEYWHEEL_SUITE(Weights, weighted);

TEST_P(Weights, SetTheShares) {
  const Stats result = stats(Placement{GetParam().with_weights({1, 2, 3})});
  for (std::size_t id = 0; id < 3; ++id) {
    const double fair = static_cast<double>(id + 1) / 6;
    EXPECT_NEAR(result.nodes[id].share, fair, fair * (GetParam().peak_at_10 - 1)) << id;
  }
}

TEST_P(Weights, ZeroOwnsNothingAndHoldsNoCopy) {
  const Placement placement{keeping(GetParam().with_weights({0, 1, 0, 2, 0}), 3)};
  for (const std::string& key : numbered_keys(500)) {
    const NodeIds ids = replica_ids(placement, key, 5);
    ASSERT_TRUE((ids == NodeIds{1, 3} || ids == NodeIds{3, 1})) << key;
  }
}

const Subject wheel{.scheme = "wheel", .traits = weighted};

TEST(WheelBalance, At100Nodes) { EXPECT_LE(median_peak(wheel, 100, 9), 1.05); }

TEST(WheelBalance, At1000Nodes) { EXPECT_LE(median_peak(wheel, 1000, 5), 1.10); }

TEST(WheelBalance, ATinyNodeOwnsItsShareAndIsTheSecondReplica) {
  for (const std::uint32_t replicas : {1U, 2U}) {
    const Placement placement{keeping(wheel.with_weights({1000, 1}), replicas)};
    std::size_t owned = 0;
    for (const std::string& key : numbered_keys(20'000)) {
      const NodeId owner = placement.locate(key);
      ASSERT_EQ(replica_ids(placement, key, 2), (NodeIds{owner, 1 - owner})) << key;
      owned += owner;
    }
    EXPECT_GT(owned, 0U);
  }
  EXPECT_NEAR(stats(Placement{wheel.with_weights({1000, 1})}).nodes[1].to_fair(), 1, 0.2);
}

}  // namespace
}  // namespace keywheel::test
