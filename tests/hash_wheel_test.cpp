#include <keywheel/hash_wheel.hpp>

#include <fstream>
#include <numeric>
#include <set>
#include <stdexcept>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <keywheel/keywheel.hpp>

#include "index/position_table.hpp"
#include "live/owner_cache.hpp"
#include "support/guarded_memory.hpp"
#include "support/lookups.hpp"

namespace keywheel::test {
namespace {

using nlohmann::json;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Wheel = HashWheel<std::string>;
using Positions = std::vector<std::uint32_t>;

json read_vectors(const std::string& name) {
  return json::parse(std::ifstream{KEYWHEEL_VECTORS_DIR "/" + name});
}

/// Converts by way of JSON's \u escapes, so that it shares no code with the library.
std::u16string utf16(const std::string& text) {
  std::u16string units;
  const std::string escaped = json(text).dump(-1, ' ', true);
  for (std::size_t at = 1; at + 1 < escaped.size(); ++at) {
    const bool is_escape = escaped[at] == '\\';
    if (is_escape) ++at;
    if (is_escape && escaped[at] == 'u') {
      units += static_cast<char16_t>(std::stoi(escaped.substr(at + 1, 4), nullptr, 16));
      at += 4;
    } else {
      units += static_cast<char16_t>(escaped[at]);
    }
  }
  return units;
}

template <class T>
Positions points_of(HashWheel<T>& wheel, const std::type_identity_t<T>& node) {
  const std::span<const std::uint32_t> points = wheel.points(node);
  return {points.begin(), points.end()};
}

Names nodes_of(const Wheel& wheel) { return {wheel.nodes().begin(), wheel.nodes().end()}; }

Names owners_in(Wheel& wheel, const Keys& keys) {
  Names owners;
  for (const std::string& key : keys) owners.push_back(*wheel.get(key));
  return owners;
}

Names names_at(const std::vector<const std::string*>& nodes) {
  Names names;
  for (const std::string* node : nodes) names.push_back(*node);
  return names;
}

void sort_names(std::span<std::string> names) { std::sort(names.begin(), names.end()); }

Wheel uniform_wheel(const json& options, std::size_t cache) {
  return Wheel({.range = options.value("range", hash_wheel_range),
                .weight = options.value("weight", hash_wheel_weight),
                .distribution = Distribution::uniform,
                .order_nodes = options.contains("orderNodes") ? sort_names : nullptr,
                .cache = cache});
}

void expect_refusal(const std::function<void()>& action, ErrorCode code, const std::string& words) {
  try {
    action();
    ADD_FAILURE() << "not refused: " << words;
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), code) << words;
    EXPECT_THAT(error.what(), HasSubstr(words));
  }
}

void check_step(Wheel& wheel, const json& step, const Keys& keys) {
  const auto or_null = [](const std::string* node) { return node ? json(*node) : json(); };
  for (std::size_t i = 0; i < keys.size(); ++i) {
    ASSERT_EQ(or_null(wheel.get(keys[i])), step.at("owners").at(i)) << keys[i];
    ASSERT_EQ(wheel.get(utf16(keys[i])), wheel.get(keys[i])) << keys[i];
  }
  for (std::size_t i = 0; i < step.at("three").size(); ++i) {
    const json& three = step.at("three").at(i);
    ASSERT_EQ(names_at(wheel.get_many(keys[i], 3)), three.is_null() ? Names{} : three.get<Names>());
    ASSERT_EQ(wheel.get_many(utf16(keys[i]), 3), wheel.get_many(keys[i], 3));
  }
  ASSERT_EQ(nodes_of(wheel), step.at("nodes").get<Names>());
  ASSERT_EQ(wheel.node_count(), step.at("nodeCount").get<std::size_t>());
  ASSERT_EQ(wheel.point_count(), step.at("keyCount").get<std::size_t>());
  if (wheel.node_count() > 0) {
    ASSERT_EQ(points_of(wheel, wheel.nodes()[0]), step.at("firstPoints").get<Positions>());
  }
}

TEST(HashWheel, ReplaysTheHistoriesOfJavaScriptHashwheel) {
  const json vectors = read_vectors("hashwheel-histories.json");
  const auto keys = vectors.at("keys").get<Keys>();
  ASSERT_FALSE(vectors.at("cases").empty());
  // No cache, one that is always evicting, and one that holds every key across an edit.
  for (const std::size_t cache : {0, 3, 1000}) {
    for (const json& history : vectors.at("cases")) {
      SCOPED_TRACE(history.at("name").get<std::string>() + ", cache " + std::to_string(cache));
      Wheel wheel = uniform_wheel(history.at("options"), cache);
      for (const json& step : history.at("steps")) {
        if (step.at("op") == "add") {
          wheel.add(step.at("node"), 0, step.value("points", Positions{}));
        } else if (step.at("op") == "remove") {
          wheel.remove(step.at("node"));
        } else {
          ASSERT_NO_FATAL_FAILURE(check_step(wheel, step, keys));
        }
      }
    }
  }
}

TEST(HashWheel, AgreesWithJavaScriptAndTheSchemeOnWholeRings) {
  const json vectors = read_vectors("hashwheel.json");
  const auto keys = vectors.at("keys").get<Keys>();
  ASSERT_FALSE(vectors.at("cases").empty());
  for (const json& pinned : vectors.at("cases")) {
    SCOPED_TRACE(pinned.at("name").get<std::string>());
    const Placement placement{parse_cluster(pinned.at("ring").dump())};
    Wheel wheel = uniform_wheel(pinned.at("ring").at("options"), 0);
    for (const Node& node : placement.cluster().nodes) {
      wheel.add(node.name, 0, {node.points.begin(), node.points.end()});
    }
    for (std::size_t i = 0; i < keys.size(); ++i) {
      ASSERT_EQ(*wheel.get(keys[i]), name_of(placement, pinned.at("owners").at(i))) << keys[i];
      ASSERT_EQ(names_at(wheel.get_many(keys[i], 9)), replica_names(placement, keys[i], 9));
    }
  }
}

TEST(HashWheelHash, IsJavaScriptsInBothEncodings) {
  const json vectors = read_vectors("hashwheel-histories.json");
  const auto keys = vectors.at("keys").get<Keys>();
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const auto expected = vectors.at("hashes").at(i).get<std::uint32_t>();
    EXPECT_EQ(Wheel::hash(keys[i]), expected) << keys[i];
    EXPECT_EQ(Wheel::hash(utf16(keys[i])), expected) << keys[i];
  }
}

TEST(HashWheelHash, ReadsEveryLengthAndNothingBeyondIt) {
  const GuardedMemory memory(100);
  const std::span<char> bytes = memory.as<char>();
  for (std::size_t length = 0; length <= 70; ++length) {
    for (const std::span<char> key : {bytes.first(length), bytes.last(length)}) {
      // A stray byte at each place in turn, and then at none.
      for (std::size_t stray = 0; stray <= length; ++stray) {
        std::u16string units;
        for (std::size_t i = 0; i < length; ++i) {
          key[i] = static_cast<char>(i == stray ? 0x80 : (i * 37 + length) % 128);
          units += i == stray ? u'\uFFFD' : static_cast<char16_t>(key[i]);
        }
        ASSERT_EQ(Wheel::hash(std::string_view(key.data(), length)), Wheel::hash(units))
            << length << " bytes, stray at " << stray;
      }
    }
  }
}

TEST(HashWheelHash, ReplacesIllFormedBytesButNotLoneSurrogates) {
  EXPECT_EQ(Wheel::hash("a\xE4\xB8"), Wheel::hash(u"a\uFFFD\uFFFD"));
  EXPECT_EQ(Wheel::hash("\xED\xA0\x80z"), Wheel::hash(u"\uFFFD\uFFFD\uFFFDz"));
  EXPECT_EQ(Wheel::hash("\xF4\x8F\xBF\xBF"), Wheel::hash(u"\U0010FFFF"));
  EXPECT_NE(Wheel::hash(u"\xD800"), Wheel::hash(u"\uFFFD"));
  EXPECT_NE(Wheel::hash(u"\xD800"), Wheel::hash(u"\xD801"));
}

TEST(HashWheel, SpacesAUniformBatchEvenlyWhateverItsWeights) {
  Wheel wheel({.range = 24, .weight = 4, .distribution = Distribution::uniform, .nodes = {"a"}});
  wheel.add("b", 9).add("gone").add("c").remove("gone");
  EXPECT_EQ(wheel.point_count(), 12U);
  EXPECT_THAT(points_of(wheel, "a"), ElementsAre(1, 7, 13, 19));
  EXPECT_THAT(points_of(wheel, "b"), ElementsAre(3, 9, 15, 21));
  EXPECT_THAT(points_of(wheel, "c"), ElementsAre(5, 11, 17, 23));
  EXPECT_THAT(points_of(wheel, "gone"), IsEmpty());
}

TEST(HashWheel, AnEmptyRingHasNoAnswers) {
  Wheel wheel;
  EXPECT_EQ(wheel.get("key"), nullptr);
  EXPECT_THAT(wheel.add("a").get_many("key", 0), IsEmpty());
  wheel.remove("a");
  EXPECT_EQ(wheel.get(u"key"), nullptr);
  EXPECT_THAT(wheel.get_many("key", 2), IsEmpty());
  EXPECT_THAT(points_of(wheel, "a"), IsEmpty());
  EXPECT_EQ(wheel.point_count(), 0U);
}

TEST(HashWheel, TakesNodesThatCanOnlyBeMovedAndCompared) {
  struct Handle {
    std::unique_ptr<int> id;
    bool operator==(const Handle& other) const { return *id == *other.id; }
  };
  const auto handle = [](int id) { return Handle{std::make_unique<int>(id)}; };
  HashWheel<Handle> wheel({.distribution = Distribution::uniform, .order_nodes = [](auto batch) {
                             std::reverse(batch.begin(), batch.end());
                           }});
  wheel.add(handle(1)).add(handle(2)).add(handle(1)).add(handle(3));
  EXPECT_EQ(wheel.get_many("key", SIZE_MAX).size(), 3U);
  ASSERT_EQ(*wheel.nodes()[1].id, 1);
  wheel.remove(wheel.nodes()[1]);
  ASSERT_EQ(wheel.node_count(), 2U);
  EXPECT_EQ(*wheel.nodes()[0].id, 3);
  EXPECT_EQ(*wheel.nodes()[1].id, 2);
}

TEST(HashWheel, KeepsItsNodesIfOrderingThemThrows) {
  int calls = 0;
  Wheel wheel({.distribution = Distribution::uniform,
               .nodes = {"b", "a"},
               .order_nodes = [&](std::span<std::string> batch) {
                 if (++calls == 1) throw std::runtime_error("not yet");
                 sort_names(batch);
               }});
  EXPECT_THROW((void)wheel.get("key"), std::runtime_error);
  EXPECT_THAT(nodes_of(wheel), ElementsAre("b", "a"));
  EXPECT_NE(wheel.get("key"), nullptr);
  EXPECT_THAT(nodes_of(wheel), ElementsAre("a", "b"));
}

// These points come from the rule in docs/hash-wheel.md, worked out with Python's xxhash.
TEST(HashWheel, RandomPointsArePinned) {
  Wheel unseeded;
  EXPECT_THAT(points_of(unseeded.add("a", 4), "a"), ElementsAre(42246, 32435, 40166, 66556));

  Wheel::Options options{.range = 13, .weight = 4};
  std::iota(options.seed.begin(), options.seed.end(), std::uint8_t{0});
  Wheel wheel(options);
  wheel.add("given", 0, {0, 1}).add("a").add("b");
  EXPECT_THAT(points_of(wheel, "a"), ElementsAre(2, 4, 12, 10));
  EXPECT_THAT(points_of(wheel, "b"), ElementsAre(3, 7, 11, 6));
  EXPECT_THAT(points_of(wheel.remove("a").add("c", 5), "c"), ElementsAre(9, 4, 12, 2, 5));
}

TEST(HashWheel, EveryByteOfTheSeedCounts) {
  std::set<Positions> rings;
  for (std::size_t byte = 0; byte < 32; ++byte) {
    Wheel::Options options{.nodes = {"a"}};
    options.seed.at(byte) = 1;
    Wheel wheel(options);
    rings.insert(points_of(wheel, "a"));
  }
  EXPECT_EQ(rings.size(), 32U);
}

TEST(HashWheel, ARandomRingMovesOnlyTheKeysOfTheEditedNode) {
  const Keys keys = numbered_keys(2000);
  Wheel wheel({.nodes = {"a", "b", "c"}});
  const Names before = owners_in(wheel, keys);
  const Names after = owners_in(wheel.add("d", 120), keys);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    ASSERT_TRUE(after[i] == before[i] || after[i] == "d") << keys[i];
  }
  EXPECT_NEAR(static_cast<double>(std::count(after.begin(), after.end(), "d")), 1000, 200);
  EXPECT_EQ(owners_in(wheel.remove("d"), keys), before);
}

TEST(HashWheel, TwoThousandNodesFitTheDefaultRange) {
  HashWheel<int> wheel;
  for (int node = 0; node < 2000; ++node) wheel.add(node);
  std::set<std::uint32_t> taken;
  for (int node = 0; node < 2000; ++node) {
    for (const std::uint32_t point : wheel.points(node)) taken.insert(point);
  }
  EXPECT_EQ(taken.size(), 80'000U);
  EXPECT_EQ(wheel.point_count(), 80'000U);
  EXPECT_LT(*taken.rbegin(), hash_wheel_range);
}

TEST(HashWheel, AFullRingRefusesANodeAndStaysAsItWas) {
  Wheel wheel({.range = 50, .weight = 20, .nodes = {"a", "b"}});
  Wheel untouched = wheel;
  expect_refusal([&] { wheel.add("c"); }, ErrorCode::limit, "room for 10 more points, not 20");
  EXPECT_THAT(nodes_of(wheel), ElementsAre("a", "b"));
  EXPECT_EQ(wheel.point_count(), 40U);
  EXPECT_EQ(owners_in(wheel, numbered_keys(200)), owners_in(untouched, numbered_keys(200)));
  // The refusal used up no draws, and the range fills to its last position.
  EXPECT_EQ(points_of(wheel.add("c", 10), "c"), points_of(untouched.add("c", 10), "c"));
}

TEST(HashWheel, ASharedPointIsFreeOnlyWhenAllItsHoldersHaveLeft) {
  Wheel wheel({.range = 2, .weight = 1});
  wheel.add("a", 0, {0, 1, 2}).add("b", 0, {1}).remove("a");
  EXPECT_THAT(points_of(wheel.add("c"), "c"), ElementsAre(0));
  EXPECT_THROW(wheel.add("d"), Error);
  EXPECT_THAT(points_of(wheel.remove("b").add("d"), "d"), ElementsAre(1));
}

TEST(HashWheel, RefusesWhatItCannotHonour) {
  expect_refusal([] { Wheel({.range = 0}); }, ErrorCode::invalid, "range: it is 0");
  expect_refusal([] { Wheel({.weight = 0}); }, ErrorCode::invalid, "weight: it is 0");
  expect_refusal([] { Wheel({.range = 24}).add("a", 0, {24, 25}); }, ErrorCode::invalid,
                 "25 is above the range");
  expect_refusal([] { Wheel({.range = UINT32_MAX}).add("a", limits::points + 1); },
                 ErrorCode::limit, "points: ");
}

TEST(HashWheel, AddsUpToTheLimitWithoutComparingNodes) {
  struct Counted {
    std::size_t id;
    std::size_t* comparisons;
    bool operator==(const Counted& other) const {
      ++*comparisons;
      return id == other.id;
    }
  };
  std::size_t comparisons = 0;
  HashWheel<Counted> wheel({.range = 1'000'003, .weight = 2, .cache = 1'000'000});
  for (std::size_t id = 0; id + 1 < limits::nodes; ++id) wheel.add({id, &comparisons});
  wheel.add({limits::nodes, &comparisons}, 0, {Wheel::hash("key") % 1'000'003});
  EXPECT_EQ(wheel.get("key")->id, limits::nodes);
  EXPECT_EQ(comparisons, 0U);
  expect_refusal([&] { wheel.add({0, &comparisons}); }, ErrorCode::limit, "nodes: ");
}

TEST(HashWheel, GivesTheSameAnswersOnceItHasBuiltItsTable) {
  const Keys keys = numbered_keys(hash_wheel_range / 20);
  Wheel wheel({.nodes = numbered_keys(30)});
  const Names first = owners_in(wheel, keys);
  EXPECT_EQ(owners_in(wheel, keys), first);
  EXPECT_THAT(owners_in(wheel.remove(first[0]), keys), testing::Not(testing::Contains(first[0])));
}

TEST(HashWheelTable, AgreesWithTheIndexAtBothEndsOfTheHashes) {
  constexpr std::uint32_t widest = detail::PositionTable::widest_range;
  for (const std::uint32_t range : {1U, 2U, 24U, 1009U, hash_wheel_range, widest - 1, widest}) {
    // With the last point short of the range, and on it.
    for (const std::uint32_t last : {range * 3 / 4, range}) {
      detail::Points points;
      for (std::uint32_t at = 0; at <= last; at += 1 + at % 3)
        points.add(last - at, static_cast<detail::PackedNode>(at));
      const detail::RingIndex index(points, range);
      const detail::PositionTable table(index, points.nodes, range);
      for (std::uint32_t i = 0; i <= range; ++i) {
        for (const std::uint32_t hash : {i, UINT32_MAX - i}) {
          ASSERT_EQ(table.owner(hash), points.nodes[index.find(hash % range)]) << range;
        }
      }
    }
  }
}

TEST(HashWheel, ACopyGoesItsOwnWay) {
  const Keys keys = numbered_keys(100);
  Wheel wheel({.nodes = {"a", "b"}, .cache = 50});
  const Names before = owners_in(wheel, keys);
  Wheel copy;
  copy = wheel;
  EXPECT_EQ(owners_in(wheel.remove("a"), keys), Names(keys.size(), "b"));
  EXPECT_EQ(owners_in(copy, keys), before);
}

TEST(HashWheelCache, TellsTheEncodingsApart) {
  Wheel plain({.nodes = numbered_keys(50)});
  Wheel cached({.nodes = numbered_keys(50), .cache = 10});
  const std::string_view same_bytes("a\0", 2);
  ASSERT_NE(*plain.get(same_bytes), *plain.get(u"a"));
  EXPECT_EQ(*cached.get(same_bytes), *plain.get(same_bytes));
  EXPECT_EQ(*cached.get(u"a"), *plain.get(u"a"));
}

TEST(HashWheelCache, ForgetsTheLeastRecentlyUsedKey) {
  const std::string long_key(100, 'c');
  detail::OwnerCache cache(2);
  cache.insert({"a"}, 1);
  cache.insert({"b"}, 2);
  EXPECT_EQ(cache.find({"a"}), 1U);
  cache.insert({long_key}, 3);
  EXPECT_EQ(cache.find({"b"}), std::nullopt);
  EXPECT_EQ(cache.find({long_key}), 3U);
  EXPECT_EQ(cache.find({"a"}), 1U);
  cache.insert({"d"}, 4);
  EXPECT_EQ(cache.find({long_key}), std::nullopt);
}

}  // namespace
}  // namespace keywheel::test
