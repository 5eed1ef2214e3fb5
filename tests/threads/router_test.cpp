#include <atomic>
#include <thread>

#include <gmock/gmock.h>

#include <keywheel/keywheel.hpp>

#include "support/lookups.hpp"
#include "support/subjects.hpp"

namespace keywheel::test {
namespace {

const Subject small_wheel{.scheme = "wheel", .options = {{"slots", 1024}}};

KEYWHEEL_SUITE(Failing, any_scheme);

TEST_P(Failing, ADownNodesKeysGoToTheirNextCandidate) {
  Router router{GetParam().varied(6, 1)};
  const Placement placement = router.snapshot()->current.placement();
  const Keys keys = numbered_keys(300);
  const NodeIds downed{4, 0, 2, 5, 1, 3};
  for (auto last = downed.begin(); last != downed.end(); ++last) {
    ASSERT_TRUE(router.mark_down(placement.node(*last).name));
    const auto snapshot = router.snapshot();
    EXPECT_EQ(&snapshot->current.placement().layout(), &placement.layout()) << "it was rebuilt";
    NodeIds batch(keys.size());
    snapshot->current.locate_many(views(keys), batch);
    for (std::size_t i = 0; i < keys.size(); ++i) {
      NodeIds order = replica_ids(placement, keys[i], 6);
      std::erase_if(order, [&](NodeId id) { return std::count(downed.begin(), last + 1, id) > 0; });
      ASSERT_EQ(snapshot->current.locate(keys[i]), order.empty() ? no_node : order[0]);
      ASSERT_EQ(batch[i], snapshot->current.locate(keys[i]));
    }
  }
  EXPECT_EQ(router.route("key").owner, nullptr);
  for (const NodeId id : downed) router.mark_up(placement.node(id).name);
  for (const std::string& key : keys)
    ASSERT_EQ(router.route(key).owner, &placement.node(placement.locate(key)));
}

TEST(Router, GivesThePreviousOwnerUntilTheChangeIsFinished) {
  const Placement before{small_wheel.even(3)};
  Cluster grown = small_wheel.even(4);
  const Placement after{grown};
  Router router{before.cluster()};
  router.update(after);
  // This moves no key, so the change goes on.
  grown.nodes[0].address = "10.0.0.1:6379";
  router.update(grown);

  Keys moved;
  for (const std::string& key : numbered_keys(200)) {
    const Route route = router.route(key);
    ASSERT_EQ(route.owner->name, name_of(after, after.locate(key)));
    ASSERT_EQ(route.previous != nullptr, before.locate(key) != after.locate(key));
    if (route.previous == nullptr) continue;
    ASSERT_EQ(route.previous->name, name_of(before, before.locate(key)));
    moved.push_back(key);
  }
  ASSERT_FALSE(moved.empty());
  router.finish_change();
  EXPECT_EQ(router.route(moved[0]).previous, nullptr);
  EXPECT_EQ(router.snapshot()->version, 3U);
}

TEST(Router, ARejectedOrOlderUpdateChangesNothing) {
  Router router;
  EXPECT_EQ(router.route("key").owner, nullptr);
  EXPECT_TRUE(router.update(Placement{small_wheel.even(2)}, 7));
  const auto good = router.snapshot();
  EXPECT_FALSE(good->previous);
  EXPECT_THROW(router.update(Cluster{.nodes = {{.name = "a"}, {.name = "a"}}}), Error);
  EXPECT_FALSE(router.update(Placement{small_wheel.even(3)}, 7));
  EXPECT_EQ(router.snapshot(), good);
}

TEST(Router, ARouteOutlivesUpdatesAndTheRouter) {
  Route route;
  std::jthread([&] {
    Router router{Cluster{.nodes = {{.name = "a name too long for the small-string buffer"}}}};
    route = router.route("key");
    for (std::size_t nodes = 1; nodes < 4; ++nodes) router.update(small_wheel.even(nodes));
  }).join();
  EXPECT_EQ(route.owner->name, "a name too long for the small-string buffer");
}

TEST(Router, AnswersAThreadThatIsEnding) {
  const Router router{small_wheel.even(1)};
  std::string owner;
  std::jthread([&] {
    // Made first, so destroyed after whatever the router keeps for this thread.
    thread_local const std::shared_ptr<void> last_words(
        nullptr, [&](void*) { owner = router.route("key").owner->name; });
    EXPECT_NE(router.route("key").owner, nullptr);
  }).join();
  EXPECT_EQ(owner, small_wheel.node(0).name);
}

TEST(Router, AMarkLastsWhileTheNodeIsListed) {
  Router router{small_wheel.even(3)};
  EXPECT_FALSE(router.mark_down("stranger"));
  router.mark_down(small_wheel.node(2).name);
  router.update(small_wheel.even(4));
  EXPECT_TRUE(router.snapshot()->current.is_down(2));
  router.update(small_wheel.even(2));
  router.finish_change();
  router.update(small_wheel.even(3));
  EXPECT_FALSE(router.snapshot()->current.is_down(2));
}

TEST(Router, ManyRoutersOnOneThreadKeepTheirOwnAnswers) {
  std::vector<Router> routers(40);
  for (std::size_t i = 0; i < routers.size(); ++i) routers[i].update(small_wheel.even(1, i));
  for (int pass = 0; pass < 2; ++pass) {
    for (std::size_t i = 0; i < routers.size(); ++i)
      ASSERT_EQ(routers[i].route("key").owner->name, small_wheel.node(0, i).name);
  }
}

TEST(Router, ReadersAgreeWithTheirSnapshotThroughTenThousandSwaps) {
  const Keys keys = numbered_keys(64);
  std::vector<Placement> rings;
  std::vector<Names> expected;
  for (std::size_t i = 0; i < 7; ++i) {
    expected.push_back(owner_names(rings.emplace_back(small_wheel.even(2 + i, i)), keys));
  }
  Router router;
  router.update(rings[1]);
  router.update(rings[2]);

  std::atomic<std::size_t> reads{0};
  const auto read = [&](const std::stop_token& stop, bool by_reader) {
    Router::Reader reader{router};
    std::uint64_t version = 0;
    for (std::size_t i = 0; !stop.stop_requested(); i = (i + 1) % keys.size()) {
      const Route route = by_reader ? Route{} : router.route(keys[i]);
      const Snapshot& snapshot = by_reader ? reader.snapshot() : *route.snapshot;
      const Node* owner = by_reader ? snapshot.current.owner(keys[i]) : route.owner;
      EXPECT_GE(snapshot.version, std::exchange(version, snapshot.version));
      EXPECT_EQ(owner->name, expected[version % 7][i]);
      EXPECT_EQ(snapshot.previous->owner(keys[i])->name, expected[(version - 1) % 7][i]);
      if (++reads % 16 == 0) std::this_thread::yield();
    }
  };
  const std::array readers{std::jthread(read, true), std::jthread(read, true),
                           std::jthread(read, false)};
  for (std::size_t version = 3; version < 10'003 && !HasFailure(); ++version) {
    router.update(rings[version % 7]);
    while (reads < version * 3) std::this_thread::yield();
  }
}

}  // namespace
}  // namespace keywheel::test
