// Publishing, as a program that links only the store sees it.

#include <unistd.h>

#include <fstream>
#include <thread>

#include <gmock/gmock.h>

#include <keywheel/publish.hpp>
#include <keywheel/ring_file.hpp>

#include "store/publish_rules.hpp"

namespace keywheel::test {
namespace {

namespace fs = std::filesystem;
using Reason = PublishRefused::Reason;
using testing::HasSubstr;
using testing::Not;
using testing::Property;
using testing::Throws;
using testing::ThrowsMessage;

Cluster ring_of(int servers) {
  Cluster ring{.options = {{"slots", 1024}}, .backend = "redis"};
  for (int i = 1; i <= servers; ++i) ring.nodes.push_back({.name = "h:" + std::to_string(i)});
  return ring;
}

Cluster guarded(Cluster ring) {
  ring.guard = Guard{.fleet = "0123456789abcdef"};
  return ring;
}

auto is_refused(Reason reason) {
  return Throws<PublishRefused>(testing::AllOf(Property(&PublishRefused::reason, reason),
                                               Property(&Error::what, Not(HasSubstr("--")))));
}

auto conflicts() { return Throws<Error>(Property(&Error::code, ErrorCode::conflict)); }

class Publishing : public testing::Test {
 public:
  Publishing() { fs::create_directory(folder); }
  ~Publishing() override { fs::remove_all(folder); }

  [[nodiscard]] Cluster stored() const { return cluster_of(*store, newest_of(*store)); }
  void publish_text(const Cluster& ring) const {
    store->publish(format_cluster(ring), store->read());
  }
  void publish_as_mover(const Cluster& ring) const {
    detail::publish_judged(*store, format_cluster(ring), store->read());
  }

  fs::path folder = fs::temp_directory_path() / ("keywheel-publishing-" + std::to_string(getpid()));
  std::shared_ptr<RingStore> store = open_store(folder / "ring.json");
};

TEST_F(Publishing, SaysWhatItStoredAndWhatThatMoves) {
  EXPECT_EQ(publish_ring(*store, ring_of(3), {.if_version = 0}).version, 1U);
  EXPECT_FALSE(publish_ring(*store, ring_of(3)).published);
  EXPECT_FALSE(publish_ring(*store, ring_of(4), {.dry_run = true}).published);
  EXPECT_THAT([&] { publish_ring(*store, ring_of(4), {.if_version = 2}); }, conflicts());
  EXPECT_EQ(stored().nodes.size(), 3U);

  const Publication result = publish_ring(*store, ring_of(4), {.if_version = 1});
  EXPECT_TRUE(result.published);
  EXPECT_EQ(result.version, 2U);
  EXPECT_NEAR(result.plan.moved, 0.25, 0.06);
  EXPECT_EQ(stored(), result.ring.cluster());
}

TEST_F(Publishing, ARiskyRingNeedsForce) {
  publish_ring(*store, ring_of(3));
  const auto rehash = [](Cluster& ring) { ring = {.scheme = "modulo", .nodes = ring.nodes}; };
  EXPECT_THAT([&] { publish_edit(*store, rehash); }, is_refused(Reason::moves_too_much));
  EXPECT_THAT([&] { publish_ring(*store, ring_of(0)); }, is_refused(Reason::no_usable_node));
  EXPECT_EQ(newest_of(*store).version, 1U);
  EXPECT_TRUE(publish_edit(*store, rehash, {.force = true}).published);
}

TEST_F(Publishing, NoCallTakesAMalformedAddress) {
  publish_ring(*store, ring_of(3));
  Cluster bad = ring_of(3);
  bad.nodes[0].address = "h:99999";
  const auto names_it = ThrowsMessage<Error>(HasSubstr("h:99999"));
  EXPECT_THAT([&] { publish_ring(*store, bad, {.force = true}); }, names_it);
  EXPECT_THAT([&] { publish_edit(*store, [&](Cluster& ring) { ring = bad; }); }, names_it);
  EXPECT_THAT([&] { publish_text(bad); }, names_it);
}

TEST_F(Publishing, AnEditIsAppliedAgainAfterSomeoneElses) {
  publish_ring(*store, ring_of(3));
  int calls = 0;
  publish_edit(*store, [&](Cluster& ring) {
    if (++calls == 1) std::jthread([&] { publish_ring(*store, ring_of(4)); }).join();
    ring.nodes.push_back({.name = "late:1"});
  });
  EXPECT_EQ(calls, 2);
  EXPECT_EQ(stored().nodes.size(), 5U);
}

TEST_F(Publishing, NoCallMovesAGuardedFleetsKeysOrChangesItsGuard) {
  publish_as_mover(guarded(ring_of(3)));
  const auto refused = is_refused(Reason::guarded);
  EXPECT_THAT([&] { publish_ring(*store, ring_of(4), {.force = true}); }, refused);
  EXPECT_THAT([&] { publish_edit(*store, [](Cluster& ring) { ring.nodes.pop_back(); }); }, refused);
  EXPECT_THAT([&] { publish_text(guarded(ring_of(4))); }, refused);
  EXPECT_THAT([&] { publish_text(ring_of(3)); }, refused);
  EXPECT_THAT([&] { store->publish("not a ring", store->read()); }, refused);
  Cluster elsewhere = ring_of(3);
  elsewhere.databases = {2};
  EXPECT_THAT([&] { publish_ring(*store, elsewhere); }, is_refused(Reason::guard_database));
  EXPECT_EQ(newest_of(*store).version, 1U);

  Cluster placed_alike = ring_of(3);
  placed_alike.backend = "valkey";
  EXPECT_TRUE(publish_ring(*store, placed_alike).published);
  EXPECT_TRUE(stored().guard);
  publish_text(guarded(ring_of(3)));
  EXPECT_EQ(newest_of(*store).version, 3U);
}

TEST_F(Publishing, AGuardHoldsPastABadDocument) {
  publish_as_mover(guarded(ring_of(3)));
  std::ofstream(folder / "ring.json") << "{";
  EXPECT_THAT([&] { publish_text(ring_of(4)); }, is_refused(Reason::guarded));
  int problems = 0;
  publish_ring(*store, ring_of(3), {.on_problem = [&](const Error&) { ++problems; }});
  EXPECT_EQ(problems, 1);
  EXPECT_TRUE(stored().guard);
}

TEST_F(Publishing, NothingChangesDuringAMigration) {
  publish_as_mover(guarded(ring_of(3)));
  Cluster moving = ring_of(4);
  moving.guard = Guard{"0123456789abcdef", 2, Phase::move, std::make_shared<Cluster>(ring_of(3))};
  publish_as_mover(moving);
  int calls = 0;
  const auto rezone = [&](Cluster& ring) { ring.nodes[0].zone = std::to_string(++calls); };
  EXPECT_THAT([&] { publish_edit(*store, rezone); }, is_refused(Reason::migrating));
  EXPECT_EQ(calls, 1) << "this conflict is not one to try again";
  EXPECT_THAT([&] { publish_text(guarded(ring_of(3))); }, is_refused(Reason::migrating));
}

}  // namespace
}  // namespace keywheel::test
