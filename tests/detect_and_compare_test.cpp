// The library's side. tests/cli/ tries both on the answers of real tools.

#include <gmock/gmock.h>

#include <keywheel/keywheel.hpp>

namespace keywheel::test {
namespace {

Cluster three_nodes() {
  return {.nodes = {{.name = "10.0.0.1:1"}, {.name = "10.0.0.2:1"}, {.name = "10.0.0.3:1"}}};
}

TEST(Detect, FindsTheSchemeAndOptionsThatPlacedTheKeys) {
  Cluster secret = three_nodes();
  secret.scheme = "ring";
  secret.options = {{"points", 50}, {"hash", "md5"}};
  const Placement tool{secret};
  Observations seen;
  for (int i = 0; i < 200; ++i) {
    seen.keys.push_back("user:" + std::to_string(i));
    seen.owners.push_back(tool.locate(seen.keys.back()));
  }

  const Explanation best = detect(three_nodes(), seen).ranking.at(0);
  EXPECT_EQ(best.explained, 200U);
  EXPECT_EQ(fingerprint(best.applied_to(three_nodes())), tool.fingerprint());
  EXPECT_LT(detect(three_nodes(), seen, {.scheme = "jump"}).ranking.at(0).explained, 120U);
}

TEST(Detect, NeedsAnOwnerForEachKey) {
  EXPECT_THROW(std::ignore = detect(three_nodes(), {}), Error);
  EXPECT_THROW(std::ignore = detect(three_nodes(), {.keys = {"a"}, .owners = {0, 1}}), Error);
}

TEST(Compare, ShowsWhatAJoinCostsUnderEachScheme) {
  const Comparison result = compare_schemes(three_nodes());
  EXPECT_EQ(result.leaving, "10.0.0.3:1");
  ASSERT_EQ(result.schemes.size(), schemes().size());
  std::map<std::string, double> moved;
  for (const SchemeTrial& trial : result.schemes)
    moved[trial.scheme] = trial.join.value_or(Movement{}).moved;
  EXPECT_NEAR(moved["wheel"], 0.25, 0.02);
  EXPECT_NEAR(moved["modulo"], 0.75, 0.02);
  EXPECT_THROW(std::ignore = compare_schemes({}), Error);
}

}  // namespace
}  // namespace keywheel::test
