// A Router and the Redis client must agree on which of a guarded ring's keys are moving.

#include <gmock/gmock.h>

#include <keywheel/router.hpp>

#include "core/change.hpp"

namespace keywheel::test {
namespace {

const Cluster before{.options = {{"slots", 1024}},
                     .nodes = {{.name = "a", .address = "h:1"},
                               {.name = "b", .address = "h:2"},
                               {.name = "c", .address = "h:3"}}};
// Keys of b change server but not node, and those that d takes from a change node but not server.
const Cluster after{.options = before.options,
                    .nodes = {{.name = "a", .address = "h:1"},
                              {.name = "b", .address = "h:4"},
                              {.name = "c", .address = "h:3"},
                              {.name = "d", .address = "h:1"}}};

Cluster in_phase(Cluster ring, Phase phase, const Cluster& from = {}) {
  ring.guard = Guard{"0123456789abcdef", 2, phase,
                     phase == Phase::stable ? nullptr : std::make_shared<Cluster>(from)};
  return ring;
}

void expect_moving(const Router& router, const Cluster& from, const Cluster& to) {
  const detail::Change change{Placement(from), Placement(to)};
  for (int i = 0; i < 300; ++i) {
    const std::string key = std::to_string(i);
    const Route route = router.route(key);
    ASSERT_EQ(route.owner->endpoint(), change.target(key));
    ASSERT_EQ(route.previous != nullptr ? route.previous->endpoint() : "",
              change.source(key) != change.target(key) ? change.source(key) : "");
  }
}

TEST(GuardedRouter, FollowsThePhasesOfAMigration) {
  Router router{in_phase(before, Phase::stable)};
  EXPECT_FALSE(router.snapshot()->previous);
  router.update(in_phase(after, Phase::move, before));
  expect_moving(router, before, after);
  router.finish_change();
  expect_moving(router, before, after);
  router.update(in_phase(before, Phase::revert, after));
  expect_moving(router, after, before);
  router.update(in_phase(before, Phase::revert_clean, after));
  EXPECT_FALSE(router.snapshot()->previous);
}

TEST(GuardedRouter, MayStartInMidMove) {
  Router router{in_phase(after, Phase::move, before)};
  EXPECT_EQ(router.snapshot()->version, 1U);
  expect_moving(router, before, after);
  router.update(in_phase(after, Phase::clean, before));
  EXPECT_FALSE(router.snapshot()->previous);
}

TEST(GuardedRouter, HasNothingMovingAfterAMissedMigrationOrTheEndOfTheGuard) {
  Router router{in_phase(before, Phase::stable)};
  router.update(in_phase(after, Phase::stable));
  EXPECT_FALSE(router.snapshot()->previous);
  router.update(in_phase(after, Phase::move, before));
  router.update(after);
  EXPECT_FALSE(router.snapshot()->previous);
}

}  // namespace
}  // namespace keywheel::test
