// Checking, normalizing and editing a Cluster.

#include <gmock/gmock.h>

#include <keywheel/keywheel.hpp>

#include "support/lookups.hpp"
#include "support/subjects.hpp"

namespace keywheel::test {
namespace {

void expect_error(const std::function<void()>& action, ErrorCode code, const Names& words) {
  try {
    action();
    ADD_FAILURE() << "no error that mentions " << words.front();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), code) << error.what();
    EXPECT_THAT(error.what(), testing::Not(testing::HasSubstr("\n")));
    for (const std::string& word : words) EXPECT_THAT(error.what(), testing::HasSubstr(word));
  }
}

/// Every function that takes a cluster must refuse it alike.
void expect_refused(const Cluster& cluster, ErrorCode code, const Names& words) {
  expect_error([&] { (void)Placement{cluster}; }, code, words);
  expect_error([&] { (void)normalized(cluster); }, code, words);
  expect_error([&] { (void)fingerprint(cluster); }, code, words);
}

Cluster with_option(const char* scheme, const char* option, const OptionValue& value) {
  return {.scheme = scheme, .options = {{option, value}}, .nodes = {{"a"}}};
}

constexpr ErrorCode invalid = ErrorCode::invalid;
constexpr ErrorCode limit = ErrorCode::limit;

KEYWHEEL_SUITE(SchemeChecks, any_scheme);

TEST_P(SchemeChecks, RefuseADuplicateName) {
  Cluster cluster = GetParam().even(3);
  cluster.nodes.push_back(cluster.nodes[1]);
  expect_refused(cluster, invalid, {cluster.nodes[1].name});
}

TEST_P(SchemeChecks, RefuseAHugeWeight) {
  Cluster cluster = GetParam().even(3);
  cluster.nodes[1].weight = limits::weight + 1;
  expect_refused(cluster, limit, {"weight", cluster.nodes[1].name});
}

TEST_P(SchemeChecks, RefuseAnUnknownOption) {
  Cluster cluster = GetParam().even(3);
  cluster.options["colour"] = "red";
  expect_refused(cluster, invalid, {"colour"});
}

TEST_P(SchemeChecks, NormalizingTwiceChangesNothing) {
  const Cluster once = normalized(GetParam().varied(4, 1));
  EXPECT_EQ(normalized(once), once);
  EXPECT_EQ(Placement{GetParam().varied(4, 1)}.cluster(), once);
}

TEST(Checks, SuggestTheNearestName) {
  expect_refused({.scheme = "whele"}, invalid, {"whele", "wheel"});
  expect_refused(with_option("wheel", "slost", 256), invalid, {"slost", "slots"});
  expect_refused(with_option("ring", "hash", "murmur"), invalid, {"murmur3"});
  expect_refused({.backend = "reddis"}, invalid, {"reddis", "redis"});
}

TEST(Checks, RefuseBadOptionValues) {
  for (const OptionValue& value :
       std::vector<OptionValue>{1000, 128, 0, -256, "many", "256.0", true}) {
    expect_refused(with_option("wheel", "slots", value), invalid, {"slots", to_string(value)});
  }
  for (const OptionValue& value : std::vector<OptionValue>{0, -1, "1.5", "", false}) {
    expect_refused(with_option("ring", "points", value), invalid, {"points", to_string(value)});
  }
}

TEST(Checks, RefuseBadNodes) {
  expect_refused({.nodes = {{""}}}, invalid, {"name"});
  expect_refused({.nodes = {{"a\xff"}}}, invalid, {"UTF-8"});
  expect_refused({.nodes = {{"two\nlines"}}}, invalid, {"name"});
  expect_refused({.nodes = {{.name = "a", .points = {1}}}}, invalid, {"points", "wheel"});
  Cluster narrow = with_option("ring", "hash", "md5");
  narrow.nodes[0].points = {std::uint64_t{1} << 32};
  expect_refused(narrow, invalid, {"4294967296"});
}

TEST(Limits, BoundReplicas) {
  expect_refused({.replicas = 0}, invalid, {"replicas"});
  expect_refused({.replicas = limits::replicas + 1}, limit, {"replicas", "16"});
}

TEST(Limits, BoundTextToTheByte) {
  for (const auto field : {&Node::name, &Node::zone, &Node::address}) {
    Cluster cluster{.nodes = {{"a"}}};
    cluster.nodes[0].*field = std::string(limits::name_bytes, 'x');
    EXPECT_NO_THROW((void)normalized(cluster));
    cluster.nodes[0].*field += 'x';
    expect_refused(cluster, limit, {"bytes"});
  }
}

TEST(Limits, BoundTables) {
  const auto slots = static_cast<std::int64_t>(limits::slots);
  EXPECT_NO_THROW((void)normalized(with_option("wheel", "slots", slots)));
  expect_refused(with_option("wheel", "slots", 2 * slots), limit, {"slots"});

  const auto points = static_cast<std::int64_t>(limits::points);
  EXPECT_NO_THROW((void)normalized(with_option("ring", "points", points)));
  expect_refused(with_option("ring", "points", points + 1), limit, {"points"});
  expect_refused(with_option("ring", "points", INT64_MAX), limit, {"points"});
  // The product is 2^32, which is 0 in 32 bits.
  Cluster wraps = with_option("ring", "points", 1 << 16);
  wraps.nodes[0].weight = 1 << 16;
  expect_refused(wraps, limit, {"points"});

  Cluster copies = Subject{.scheme = "wheel", .options = {{"slots", slots}}}.even(8);
  EXPECT_NO_THROW((void)normalized(keeping(copies, 4)));
  expect_refused(keeping(copies, 5), limit, {"replicas"});
}

TEST(Limits, TheLargestClusterWorksAndOneMoreNodeIsRefused) {
  static_assert(limits::nodes >= 50'000);
  constexpr NodeId last = limits::nodes - 1;
  const Keys keys = numbered_keys(200);
  for (const Subject& subject :
       {Subject{.scheme = "wheel"}, Subject{.scheme = "ring", .options = {{"points", 1}}}}) {
    Cluster cluster = keeping(subject.even(limits::nodes), 2);
    // Heavy, so that the highest id shows up among a few keys.
    cluster.nodes[last].weight = 20'000;
    const Placement placement{cluster};
    NodeIds owners;
    for (const std::string& key : keys) owners.push_back(replica_ids(placement, key, 2).at(0));
    EXPECT_THAT(owners, testing::Contains(last));
    EXPECT_THAT(owners, testing::Each(testing::Le(last)));
    on_every_kernel([&] {
      NodeIds batch(keys.size());
      placement.locate_many(views(keys), batch);
      EXPECT_EQ(batch, owners);
    });

    cluster.nodes.push_back({"one too many"});
    expect_refused(cluster, limit, {"nodes"});
  }
}

TEST(Normalized, SpellsOutDefaultsInTheirOwnTypes) {
  EXPECT_EQ(normalized({}).options, (Options{{"slots", 262'144}}));
  EXPECT_EQ(normalized({.scheme = "ring"}).options, (Options{{"hash", "xxh3"}, {"points", 128}}));
  EXPECT_EQ(normalized({.scheme = "ring", .options = {{"hash", "MD5"}, {"points", "40"}}}).options,
            (Options{{"hash", "md5"}, {"points", 40}}));
}

TEST(RemoveNodes, KeepsTheOrderOfTheRest) {
  Cluster cluster{.nodes = {{"d"}, {"c"}, {"b"}, {"a"}}};
  remove_nodes(cluster, {"b", "d"});
  EXPECT_EQ(cluster.nodes, (std::vector<Node>{{"c"}, {"a"}}));
  EXPECT_EQ(cluster.find("a"), 1U);
  EXPECT_EQ(cluster.find("b"), no_node);
}

TEST(RemoveNodes, ChangesNothingIfOneIsMissing) {
  const Cluster original{.nodes = {{"a"}, {"b"}}};
  Cluster cluster = original;
  expect_error([&] { remove_nodes(cluster, {"a", "ghost"}); }, ErrorCode::not_found, {"ghost"});
  EXPECT_EQ(cluster, original);
}

TEST(Schemes, ListTheDefaultFirst) { EXPECT_EQ(schemes().at(0).name, Cluster{}.scheme); }

}  // namespace
}  // namespace keywheel::test
