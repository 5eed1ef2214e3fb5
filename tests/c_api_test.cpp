// The C API, through the shared library. vectors_test.cpp runs the pinned answers through it too.

#include <unistd.h>

#include <thread>

#include <gmock/gmock.h>

#include <keywheel/keywheel.h>
#include <keywheel/keywheel.hpp>

#include "support/lookups.hpp"

namespace keywheel::test {
namespace {

using ::testing::HasSubstr;

const Cluster two{.nodes = {{.name = "a", .address = "10.0.0.1:6379"}, {.name = "b"}}};
const Cluster three{.nodes = {{.name = "a"}, {.name = "b"}, {.name = "c"}}};

auto ring_of(const Cluster& cluster) {
  const std::string text = format_cluster(cluster);
  keywheel_ring* ring = nullptr;
  EXPECT_EQ(keywheel_ring_parse(text.data(), text.size(), &ring, nullptr), KEYWHEEL_OK);
  return std::unique_ptr<keywheel_ring, void (*)(keywheel_ring*)>(ring, keywheel_ring_free);
}

TEST(CApi, NamesNodesAndGivesReports) {
  const auto ring = ring_of(two);
  EXPECT_EQ(keywheel_version(), version());
  EXPECT_EQ(keywheel_node_count(ring.get()), 2U);
  EXPECT_STREQ(keywheel_node_address(ring.get(), 0), "10.0.0.1:6379");
  EXPECT_STREQ(keywheel_node_address(ring.get(), 1), "b");
  EXPECT_EQ(keywheel_node_name(ring.get(), KEYWHEEL_NO_NODE), nullptr);
  EXPECT_EQ(keywheel_locate(ring.get(), nullptr, 0), Placement{two}.locate(""));
  EXPECT_EQ(keywheel_locate_hash(ring.get(), 7), Placement{two}.locate_hash(7));

  char* json = nullptr;
  ASSERT_EQ(keywheel_plan(ring.get(), ring_of(three).get(), &json, nullptr), KEYWHEEL_OK);
  EXPECT_EQ(json, to_json(plan(Placement{two}, Placement{three})));
  keywheel_string_free(json);
  ASSERT_EQ(keywheel_stats(ring.get(), &json, nullptr), KEYWHEEL_OK);
  EXPECT_EQ(json, to_json(stats(Placement{two})));
  keywheel_string_free(json);
}

TEST(CApi, FailuresHaveAStatusAndAMessage) {
  keywheel_ring* ring = nullptr;
  keywheel_error* error = nullptr;
  ASSERT_EQ(keywheel_ring_load("no-such-ring.json", &ring, &error), KEYWHEEL_NOT_FOUND);
  EXPECT_EQ(keywheel_error_status(error), KEYWHEEL_NOT_FOUND);
  EXPECT_THAT(keywheel_error_message(error), HasSubstr("no-such-ring.json"));
  keywheel_error_free(error);
  EXPECT_EQ(keywheel_ring_parse("{", 1, &ring, nullptr), KEYWHEEL_INVALID);
  EXPECT_EQ(keywheel_ring_load(nullptr, &ring, nullptr), KEYWHEEL_INVALID);
  EXPECT_EQ(ring, nullptr);
}

TEST(CApi, HashesKeysUnlessTheSchemeHasNoKeyHash) {
  const auto ring = ring_of(three);
  std::uint64_t hash = 0;
  ASSERT_EQ(keywheel_hash(ring.get(), "user:42", 7, &hash, nullptr), KEYWHEEL_OK);
  EXPECT_EQ(hash, Placement{three}.hash("user:42"));
  EXPECT_EQ(keywheel_locate_hash(ring.get(), hash), keywheel_locate(ring.get(), "user:42", 7));
  EXPECT_EQ(keywheel_hash(ring.get(), nullptr, 0, &hash, nullptr), KEYWHEEL_OK);
  EXPECT_EQ(keywheel_hash(ring.get(), "k", 1, nullptr, nullptr), KEYWHEEL_INVALID);

  const auto unhashed = ring_of({.scheme = "pymemcache", .nodes = three.nodes});
  EXPECT_EQ(keywheel_hash(unhashed.get(), "k", 1, &hash, nullptr), KEYWHEEL_INVALID);
}

TEST(CApi, ChecksKeys) {
  const auto guava = ring_of({.scheme = "guava", .nodes = three.nodes});
  EXPECT_EQ(keywheel_check_key(ring_of(three).get(), "user", 4, nullptr), KEYWHEEL_OK);
  EXPECT_EQ(keywheel_check_key(guava.get(), "-42", 3, nullptr), KEYWHEEL_OK);
  keywheel_error* error = nullptr;
  ASSERT_EQ(keywheel_check_key(guava.get(), "user", 4, &error), KEYWHEEL_INVALID);
  EXPECT_THAT(keywheel_error_message(error), HasSubstr("64-bit integers"));
  keywheel_error_free(error);
}

TEST(CApi, LoadsAnEarlierVersion) {
  const auto folder =
      std::filesystem::temp_directory_path() / ("keywheel-c-versions-" + std::to_string(getpid()));
  const std::string path = folder / "ring.json";
  std::filesystem::create_directories(path + ".history");
  write_cluster(path + ".history/1.json", two);
  write_cluster(path, three);

  keywheel_ring* ring = nullptr;
  EXPECT_EQ(keywheel_ring_load((path + "@3").c_str(), &ring, nullptr), KEYWHEEL_NOT_FOUND);
  ASSERT_EQ(keywheel_ring_load((path + "@1").c_str(), &ring, nullptr), KEYWHEEL_OK);
  EXPECT_EQ(keywheel_fingerprint(ring), fingerprint(two));
  keywheel_ring_free(ring);
  std::filesystem::remove_all(folder);
}

TEST(CApi, FollowsAStore) {
  const auto path =
      std::filesystem::temp_directory_path() / ("keywheel-c-" + std::to_string(getpid()));
  const auto await = [](const auto& condition) {
    for (int i = 0; i < 30'000 && !condition(); ++i)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  };
  write_cluster(path, two);
  keywheel_follower* follower = nullptr;
  ASSERT_EQ(keywheel_follow(path.c_str(), nullptr, &follower, nullptr), KEYWHEEL_OK);
  EXPECT_EQ(keywheel_follower_check(follower, nullptr), KEYWHEEL_OK);
  write_cluster(path, three);
  await([&] { return keywheel_follower_version(follower) > 1; });
  std::filesystem::remove(path);
  await([&] { return keywheel_follower_check(follower, nullptr) != KEYWHEEL_OK; });
  EXPECT_EQ(keywheel_follower_check(follower, nullptr), KEYWHEEL_NOT_FOUND);

  keywheel_ring* ring = nullptr;
  ASSERT_EQ(keywheel_follower_ring(follower, &ring, nullptr), KEYWHEEL_OK);
  keywheel_follower_free(follower);
  EXPECT_EQ(keywheel_fingerprint(ring), fingerprint(three));
  keywheel_ring_free(ring);
}

}  // namespace
}  // namespace keywheel::test
