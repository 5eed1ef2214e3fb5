// Follower and the file store. tests/store/ runs both kinds of store through the command line.

#include <unistd.h>

#include <fstream>
#include <thread>

#include <gmock/gmock.h>

#include <keywheel/follower.hpp>
#include <keywheel/keywheel.hpp>

namespace keywheel::test {
namespace {

namespace fs = std::filesystem;

std::string ring_of(const std::string& name) {
  return format_cluster({.options = {{"slots", 256}}, .nodes = {{.name = name}}});
}

template <class Condition>
bool eventually(const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (!condition() && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return condition();
}

class Following : public testing::Test {
 public:
  Following() { fs::create_directory(folder); }
  ~Following() override { fs::remove_all(folder); }

  bool comes_to_serve(const std::string& name) const {
    return eventually([&] { return router.route("key").owner->name == name; });
  }

  fs::path folder = fs::temp_directory_path() / ("keywheel-following-" + std::to_string(getpid()));
  fs::path path = folder / "ring.json";
  FollowOptions quiet{.on_problem = [](const Error&) {}};
  Router router;
};

TEST_F(Following, APublishOverAnotherOrOverAHandEditConflicts) {
  const auto store = open_store(path);
  EXPECT_EQ(store->read(), std::nullopt);
  EXPECT_EQ(store->publish(ring_of("a"), std::nullopt), 1U);
  const auto first = store->read();
  const auto conflicts =
      testing::Throws<Error>(testing::Property(&Error::code, ErrorCode::conflict));
  EXPECT_THAT([&] { store->publish(ring_of("b"), std::nullopt); }, conflicts);
  EXPECT_EQ(store->publish(ring_of("b"), first), 2U);
  EXPECT_EQ(store->publish(ring_of("a"), store->read()), 3U);
  EXPECT_THAT([&] { store->publish(ring_of("c"), first); }, conflicts)
      << "the same text, but later";

  const auto third = store->read();
  std::ofstream{path} << ring_of("by hand");
  EXPECT_THAT([&] { store->publish(ring_of("c"), third); }, conflicts);
  EXPECT_EQ(store->publish(ring_of("c"), store->read()), 5U);
  EXPECT_EQ(store->history(2), (std::vector<Revision>{{5, ring_of("c")}, {4, ring_of("by hand")}}));
}

TEST_F(Following, OldVersionsAreDropped) {
  const auto store = open_store(path);
  for (int i = 0; i < 110; ++i) store->publish(std::to_string(i), store->read());
  const std::vector<Revision> history = store->history(1000);
  ASSERT_EQ(history.size(), RingStore::history_depth);
  EXPECT_EQ(history.back(), (Revision{11, "10"}));
  EXPECT_LE(std::distance(fs::directory_iterator(folder / "ring.json.history"), {}), 101);
}

TEST_F(Following, NoticesSavesRenamesAndSwappedLinks) {
  std::ofstream{path} << ring_of("a");
  const Follower follower{router, path, quiet};
  std::ofstream{path} << ring_of("b");
  EXPECT_TRUE(comes_to_serve("b"));
  std::ofstream{folder / "draft"} << ring_of("c");
  fs::rename(folder / "draft", path);
  EXPECT_TRUE(comes_to_serve("c"));

  // As Kubernetes mounts a ConfigMap: ring.json -> ..data/ring.json, and ..data is swapped.
  for (const std::string name : {"d", "e", "f"}) {
    fs::create_directory(folder / name);
    std::ofstream{folder / name / "ring.json"} << ring_of(name);
    fs::create_symlink(name, folder / "link");
    fs::rename(folder / "link", folder / "..data");
    if (name == "d") {
      fs::create_symlink("..data/ring.json", folder / "link");
      fs::rename(folder / "link", path);
    }
    EXPECT_TRUE(comes_to_serve(name));
  }
}

TEST_F(Following, KeepsTheLastGoodRingAndSaysWhy) {
  std::ofstream{path} << ring_of("a");
  const Follower follower{router, path, quiet};
  fs::remove(path);
  ASSERT_TRUE(eventually([&] { return follower.problem().has_value(); }));
  EXPECT_EQ(follower.problem()->code(), ErrorCode::not_found);
  EXPECT_TRUE(comes_to_serve("a"));
  std::ofstream{path} << ring_of("a");
  EXPECT_TRUE(eventually([&] { return !follower.problem(); }));
}

TEST_F(Following, StartsFromItsOwnCacheOnly) {
  quiet.cache_file = folder / "cache";
  EXPECT_THROW(Follower(router, path, quiet), Error);
  std::ofstream{path} << ring_of("a");
  Router earlier;
  std::ignore = Follower(earlier, path, quiet).problem();
  fs::remove(path);
  EXPECT_THROW(Follower(router, folder / "other.json", quiet), Error);

  const Follower follower{router, path, quiet};
  EXPECT_TRUE(comes_to_serve("a"));
  EXPECT_TRUE(follower.problem());
  std::ofstream{path} << ring_of("b");
  EXPECT_TRUE(comes_to_serve("b"));
}

TEST_F(Following, NeverOverwritesAnotherFileWithItsCache) {
  std::ofstream{path} << ring_of("a");
  quiet.cache_file = path;
  const Follower follower{router, path, quiet};
  EXPECT_EQ(read_cluster(path).nodes[0].name, "a");
}

TEST_F(Following, RefreshesAndTheWatchNeverGoBack) {
  const auto store = open_store(path);
  store->publish(ring_of("0"), std::nullopt);
  int newest = -1;
  quiet.on_update = [&](const Snapshot& snapshot) {
    const int number = std::stoi(snapshot.current.placement().node(0).name);
    EXPECT_GT(number, newest);
    newest = number;
  };
  Follower follower{router, store, quiet};
  const std::jthread refresher([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      follower.refresh();
      std::this_thread::yield();
    }
  });
  for (int i = 1; i <= 40; ++i) store->publish(ring_of(std::to_string(i)), store->read());
  EXPECT_TRUE(comes_to_serve("40"));
}

}  // namespace
}  // namespace keywheel::test
