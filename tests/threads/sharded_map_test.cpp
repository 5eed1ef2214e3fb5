#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include <keywheel/sharded_map.hpp>

namespace keywheel {
namespace {

using IntMap = ShardedMap<int, int>;

void on_threads(int count, const std::function<void(int)>& work) {
  std::vector<std::thread> threads;
  for (int i = 0; i < count; ++i) threads.emplace_back(work, i);
  for (std::thread& thread : threads) thread.join();
}

template <class Key, class Value, class Hash>
std::map<Key, Value> contents(const ShardedMap<Key, Value, Hash>& map) {
  std::map<Key, Value> all;
  map.for_each(
      [&](const Key& key, const Value& value) { EXPECT_TRUE(all.emplace(key, value).second); });
  return all;
}

template <class Key, class Hash = std::hash<Key>>
void check_against_model(std::size_t shards, int key_count, const std::function<Key(int)>& key_of) {
  ShardedMap<Key, int, Hash> map(shards);
  std::map<Key, int> model;
  std::mt19937 random(7);
  const auto any_key = [&] { return key_of(static_cast<int>(random() % key_count)); };
  const auto modelled = [&](const Key& key) {
    return model.contains(key) ? std::optional(model.at(key)) : std::nullopt;
  };
  for (int step = 1; step <= 12'000; ++step) {
    const Key key = any_key();
    const std::optional<int> before = modelled(key);
    switch (random() % 8) {
      case 0:
        ASSERT_EQ(map.insert(key, step), before);
        model[key] = step;
        break;
      case 1:
      case 2:
        ASSERT_EQ(map.remove(key), before);
        model.erase(key);
        break;
      case 3:
        ASSERT_EQ(map.update(key, [](int& value) { ++value; }), before.has_value());
        if (before) ++model[key];
        break;
      case 4:
        ASSERT_EQ(map.get_or_insert(key, [&] { return step; }), before.value_or(step));
        model.emplace(key, step);
        break;
      default:
        ASSERT_EQ(map.get(key), before);
        ASSERT_EQ(map.contains(key), before.has_value());
        ASSERT_EQ(map.with(key, [](const int& value) { return value; }), before);
    }
    if (step % 100 == 0) {
      const auto batch = static_cast<std::size_t>(step / 100 % 70);
      std::vector<std::pair<Key, int>> entries;
      std::vector<Key> keys;
      std::size_t added = 0;
      for (std::size_t i = 0; i < batch; ++i) {
        const auto& entry = entries.emplace_back(any_key(), static_cast<int>(i));
        added += model.insert_or_assign(entry.first, entry.second).second ? 1 : 0;
        keys.push_back(any_key());
      }
      ASSERT_EQ(map.insert_many(entries), added);
      std::vector<std::optional<int>> values(batch, -1);
      std::size_t found = map.get_many(keys, values);
      for (std::size_t i = 0; i < batch; ++i) {
        ASSERT_EQ(values[i], modelled(keys[i]));
        found -= model.count(keys[i]);
      }
      ASSERT_EQ(found, 0U);
    }
    if (step % 1000 == 0) {
      ASSERT_EQ(map.erase_if([](const Key&, int value) { return value % 5 == 0; }),
                std::erase_if(model, [](const auto& entry) { return entry.second % 5 == 0; }));
      ASSERT_EQ(map.size(), model.size());
      ASSERT_EQ(contents(map), model);
    }
    if (step == 4000) map.reserve(key_count);
    if (step == 8000) {
      ASSERT_FALSE(map.empty());
      map.clear();
      model.clear();
      ASSERT_TRUE(map.empty());
    }
  }
}

TEST(ShardedMap, MatchesAModelOnIntegers) {
  for (const std::size_t shards : {1, 256}) check_against_model<int>(shards, 2000, std::identity());
}

TEST(ShardedMap, MatchesAModelOnStrings) {
  check_against_model<std::string>(4, 2000, [](int id) {
    return std::string(id % 40, id % 2 == 0 ? '\0' : '\xff') + (id == 0 ? "" : std::to_string(id));
  });
}

TEST(ShardedMap, MatchesAModelWhenHashesCollide) {
  struct ThreeHashes {
    std::size_t operator()(int key) const { return key % 3; }
  };
  check_against_model<int, ThreeHashes>(1, 200, std::identity());
}

TEST(ShardedMap, RoundsTheShardCountUp) {
  EXPECT_EQ(IntMap(0).shard_count(), 1U);
  EXPECT_EQ(IntMap(6).shard_count(), 8U);
  EXPECT_EQ(IntMap(64).shard_count(), 64U);
  EXPECT_EQ(IntMap().shard_count(), 256U);
}

TEST(ShardedMap, RefusesSizesPastItsLimits) {
  EXPECT_THROW(IntMap(65'537), Error);
  EXPECT_THROW(IntMap(1).reserve(std::numeric_limits<std::size_t>::max()), Error);
}

TEST(ShardedMap, EachMapHasItsOwnSeed) {
  const auto order = [](auto key_of) {
    ShardedMap<decltype(key_of(0)), int> map;
    for (int i = 0; i < 100; ++i) map.insert(key_of(i), i);
    std::vector<int> values;
    map.for_each([&](const auto&, int value) { values.push_back(value); });
    return values;
  };
  const auto number = [](int i) { return i; };
  const auto text = [](int i) { return std::to_string(i); };
  EXPECT_NE(order(number), order(number));
  EXPECT_NE(order(text), order(text));
}

TEST(ShardedMap, StridedIntegersSpreadOverShardsAndGroups) {
  for (const int shift : {0, 8, 16, 32, 48}) {
    std::vector<int> counts(16 * 16);
    for (std::uint64_t i = 0; i < counts.size() * 200; ++i) {
      const detail::MapHash hash{detail::hash_word(i << shift, 1)};
      ++counts[hash.shard(15) * 16 + hash.group(16)];
    }
    EXPECT_GT(*std::min_element(counts.begin(), counts.end()), 130) << shift;
    EXPECT_LT(*std::max_element(counts.begin(), counts.end()), 270) << shift;
  }
}

/// Counts its calls, and throws when the count reaches `fail_at`.
struct WatchedHash {
  std::size_t operator()(int key) const {
    if (++*calls == fail_at) throw std::runtime_error("hash");
    return key;
  }

  int* calls;
  int fail_at = 0;
};

TEST(ShardedMap, HashesOnceACall) {
  int calls = 0;
  ShardedMap<int, int, WatchedHash> map(4, {&calls});
  map.reserve(100);
  map.insert(1, 1);
  map.get_or_insert(2, [] { return 2; });
  map.update(1, [](int&) {});
  map.remove(1);
  EXPECT_EQ(calls, 4);
  std::vector<std::optional<int>> values(50);
  EXPECT_EQ(map.get_many(std::vector<int>(60, 2), values), 50U);
  EXPECT_EQ(calls, 54);
}

TEST(ShardedMap, ChurnKeepsSearchesForAbsentKeysShort) {
  struct WatchedEqual {
    bool operator()(int left, int right) const {
      ++*calls;
      return left == right;
    }
    int* calls;
  };
  int comparisons = 0;
  ShardedMap<int, int, std::hash<int>, WatchedEqual> map(1, {}, {&comparisons});
  for (int key = 0; key < 60'000; ++key) {
    map.insert(key, key);
    map.remove(key - 1000);
  }
  comparisons = 0;
  for (int key = 0; key < 10'000; ++key) ASSERT_FALSE(map.contains(key));
  // Each full group that a search reads costs about 0.06 comparisons.
  EXPECT_LT(comparisons, 6000);
}

TEST(ShardedMap, PuttingBackARemovedKeyRebuildsNothing) {
  int calls = 0;
  ShardedMap<int, int, WatchedHash> map(1, {&calls});
  map.reserve(1100);
  for (int key = 0; key < 1000; ++key) map.insert(key, key);
  calls = 0;
  for (int i = 0; i < 10'000; ++i) {
    map.remove(i % 1000);
    map.insert(i % 1000, i);
  }
  EXPECT_EQ(calls, 20'000);
}

TEST(ShardedMap, LooksStringsUpByView) {
  ShardedMap<std::string, int> map;
  const std::string_view text = "user:42 and more";
  map.insert(text.substr(0, 7), 1);
  EXPECT_EQ(map.get("user:42"), 1);
  std::vector<std::optional<int>> values(2);
  EXPECT_EQ(map.get_many(std::vector{text, text.substr(0, 7)}, values), 1U);
  EXPECT_EQ(values[1], 1);
}

TEST(ShardedMap, UsesTheGivenHashAndEqualityOnStrings) {
  struct ByLength {
    std::size_t operator()(const std::string& key) const { return key.size(); }
    bool operator()(const std::string& a, const std::string& b) const {
      return a.size() == b.size();
    }
  };
  ShardedMap<std::string, int, ByLength, ByLength> map;
  map.insert("abc", 1);
  EXPECT_EQ(map.get("xyz"), 1);
}

TEST(ShardedMap, TakesMoveOnlyKeysAndValuesAndDestroysThem) {
  struct alignas(128) Owner {
    explicit Owner(std::shared_ptr<int> shared)
        : token(std::make_unique<std::shared_ptr<int>>(std::move(shared))) {}
    std::unique_ptr<std::shared_ptr<int>> token;
  };
  const auto token = std::make_shared<int>();
  {
    ShardedMap<std::unique_ptr<int>, Owner> map(2);
    for (int i = 0; i < 100; ++i) map.insert(std::make_unique<int>(i), Owner(token));
    const auto misalignment = [](Owner& owner) {
      return reinterpret_cast<std::uintptr_t>(&owner) % alignof(Owner);
    };
    EXPECT_EQ(map.get_or_insert(nullptr, [&] { return Owner(token); }, misalignment), 0U);
    EXPECT_EQ(*map.remove(nullptr).value().token, token);
    map.erase_if([](const auto& key, Owner&) { return *key < 40; });
    EXPECT_EQ(token.use_count(), 61);
  }
  EXPECT_EQ(token.use_count(), 1);
}

TEST(ShardedMap, EveryCallFromEveryCallbackThrows) {
  using Call = std::function<void()>;
  IntMap map;
  IntMap other;
  map.insert(1, 1);
  other.insert(1, 1);
  std::vector<std::pair<int, int>> entries{{2, 2}};
  std::vector<std::optional<int>> values(1);
  const std::vector<std::function<void(const Call&)>> callbacks{
      [&](const Call& call) { map.with(1, [&](int) { call(); }); },
      [&](const Call& call) { map.update(1, [&](int) { call(); }); },
      [&](const Call& call) { map.get_or_insert(2, [&] { return call(), 2; }); },
      [&](const Call& call) { map.get_or_insert(1, [] { return 1; }, [&](int) { call(); }); },
      [&](const Call& call) { map.for_each([&](int, int) { call(); }); },
      [&](const Call& call) { map.erase_if([&](int, int) { return call(), true; }); },
      [&](const Call& call) { map.with(1, [&](int) { other.with(1, [&](int) { call(); }); }); },
  };
  const std::vector<Call> calls{
      [&] { map.insert(2, 2); },
      [&] { std::ignore = map.get(1); },
      [&] { std::ignore = map.contains(2); },
      [&] { map.update(1, [](int) {}); },
      [&] { map.get_or_insert(2, [] { return 2; }); },
      [&] { map.remove(1); },
      [&] { map.get_many(std::vector{1}, values); },
      [&] { map.insert_many(entries); },
      [&] { map.erase_if([](int, int) { return true; }); },
      [&] { std::ignore = map.size(); },
      [&] { map.clear(); },
      [&] { map.reserve(10); },
  };
  for (const auto& inside : callbacks) {
    for (const Call& call : calls) {
      EXPECT_THROW(inside(call), Error);
      ASSERT_EQ(contents(map), (std::map<int, int>{{1, 1}}));
    }
  }
}

TEST(ShardedMap, ACallbackMayCallAnotherMap) {
  IntMap outer;
  IntMap inner;
  EXPECT_EQ(outer.get_or_insert(1, [&] { return inner.get_or_insert(2, [] { return 3; }); }), 3);
}

TEST(ShardedMap, AHashThatThrowsWhileGrowingLosesNothing) {
  for (int fail_at = 1; fail_at < 120; ++fail_at) {
    int calls = 0;
    ShardedMap<int, std::string, WatchedHash> map(1, {&calls, fail_at});
    std::map<int, std::string> model;
    EXPECT_THROW(
        for (int key = 0; key < 120; ++key) {
          map.insert(key, std::to_string(key));
          model[key] = std::to_string(key);
        },
        std::runtime_error);
    ASSERT_EQ(contents(map), model);
  }
}

TEST(ShardedMap, AMoveThatThrowsLosesNothing) {
  struct Fragile {
    Fragile(int id, int& moves) : number(id), moves_left(&moves) {}
    // NOLINTNEXTLINE(performance-noexcept-move-constructor)
    Fragile(Fragile&& other)
        : number(std::exchange(other.number, -1)), moves_left(other.moves_left) {
      if (--*moves_left == 0) throw std::bad_alloc();
    }
    Fragile& operator=(Fragile&&) = default;

    int number;
    int* moves_left;
  };
  for (int fail_at = 1; fail_at < 120; ++fail_at) {
    int moves = fail_at;
    ShardedMap<int, Fragile> map(1);
    int stored = 0;
    EXPECT_THROW(for (; stored < 120; ++stored) map.insert(stored, {stored, moves}),
                 std::bad_alloc);
    ASSERT_EQ(map.size(), static_cast<std::size_t>(stored));
    for (int key = 0; key < stored; ++key) {
      ASSERT_EQ(map.with(key, [](const Fragile& value) { return value.number; }), key);
    }
  }
}

TEST(ShardedMap, EightWritersOf500KeysLeave4000) {
  IntMap map(4);
  on_threads(8, [&](int writer) {
    for (int i = 0; i < 500; ++i) map.insert(writer * 500 + i, writer);
  });
  EXPECT_EQ(map.size(), 4000U);
  for (int key = 0; key < 4000; ++key) ASSERT_EQ(map.get(key), key / 500);
}

TEST(ShardedMap, SixtyFourThreadsOnOneLockLoseNoIncrement) {
  IntMap map(1);
  map.insert(0, 0);
  on_threads(64, [&](int) {
    for (int i = 0; i < 500; ++i) {
      map.update(0, [i](int& value) {
        const int seen = value;
        // Giving up the core under the lock sends the other threads to sleep.
        if (i % 100 == 0) std::this_thread::yield();
        value = seen + 1;
      });
    }
  });
  EXPECT_EQ(map.get(0), 64 * 500);
}

TEST(ShardedMap, RacingThreadsMakeEachValueOnce) {
  IntMap map(2);
  std::atomic<int> made = 0;
  on_threads(8, [&](int) {
    for (int key = 0; key < 500; ++key) {
      EXPECT_EQ(map.get_or_insert(key, [&] { return ++made, key; }), key);
    }
  });
  EXPECT_EQ(made, 500);
}

TEST(ShardedMap, BatchesRunWhileTablesGrowAndAreCleared) {
  ShardedMap<int, std::string> map(2);
  on_threads(4, [&](int thread) {
    for (int round = 0; round < 60; ++round) {
      std::vector<int> keys;
      std::vector<std::pair<int, std::string>> entries;
      for (int key = round * 50; key < round * 50 + 100; ++key) {
        keys.push_back(key);
        entries.emplace_back(key, std::to_string(key));
      }
      map.insert_many(entries);
      if (thread == 0 && round % 10 == 0) map.clear();
      if (thread == 1) map.erase_if([](int key, const std::string&) { return key % 7 == 0; });
      std::vector<std::optional<std::string>> values(keys.size());
      map.get_many(keys, values);
      for (std::size_t i = 0; i < keys.size(); ++i) {
        if (values[i]) {
          EXPECT_EQ(*values[i], std::to_string(keys[i]));
        }
      }
    }
  });
  EXPECT_EQ(contents(map).size(), map.size());
}

}  // namespace
}  // namespace keywheel
