// A hash tag picks the part of a key that is hashed.

#include <utility>

#include <gtest/gtest.h>

#include <keywheel/keywheel.hpp>

#include "support/lookups.hpp"
#include "support/subjects.hpp"

namespace keywheel::test {
namespace {

Placement tagged(Cluster cluster, const std::string& tag) {
  cluster.options["hash_tag"] = tag;
  return Placement{std::move(cluster)};
}

KEYWHEEL_SUITE(HashTags, hash_tags);

TEST_P(HashTags, PickTheTextInTheFirstPair) {
  struct Case {
    std::string tag, key, hashed;
  };
  const std::vector<Case> cases{
      {"{}", "{user}:cart", "user"}, {"{}", "cart:{user}", "user"}, {"{}", "a{b}c{d}", "b"},
      {"{}", "a{{b}}", "{b"},        {"{}", "}a{b}", "b"},          {"{}", "a{}{b}", "a{}{b}"},
      {"{}", "a{b", "a{b"},          {"{}", "a}b{", "a}b{"},        {"{}", "", ""},
      {"[]", "{a}[b]", "b"},         {"$$", "a$b$c$", "b"},         {"$$", "a$b", "a$b"},
  };
  const Cluster cluster = GetParam().even(3);
  const Placement plain{cluster};
  for (const auto& [tag, key, hashed] : cases) {
    EXPECT_EQ(tagged(cluster, tag).hash(key), plain.hash(hashed)) << key;
  }
}

TEST_P(HashTags, AreOffUnlessAskedFor) {
  const Placement placement{GetParam().even(3)};
  EXPECT_NE(placement.hash("{user}:cart"), placement.hash("user"));
}

TEST_P(HashTags, ApplyToEveryKindOfLookup) {
  Cluster cluster = GetParam().varied(12, 1);
  // Names are not keys: their braces stay.
  cluster.nodes[0].name = "{braced}";
  const Placement plain{cluster};
  const Placement placement = tagged(cluster, "{}");

  Keys keys;
  NodeIds expected;
  for (const std::string& inner : numbered_keys(700)) {
    keys.push_back(keys.size() % 3 == 0 ? inner : "session:{" + inner + "}:cart");
    expected.push_back(plain.locate(inner));
    ASSERT_EQ(placement.locate(keys.back()), expected.back()) << keys.back();
    ASSERT_EQ(replica_ids(placement, keys.back(), 3), replica_ids(plain, inner, 3));
  }
  on_every_kernel([&] {
    NodeIds owners(keys.size());
    placement.locate_many(views(keys), owners);
    EXPECT_EQ(owners, expected);
  });
}

TEST_P(HashTags, MustBeTwoCharacters) {
  for (const char* tag : {"{", "{{}"}) EXPECT_THROW(tagged(GetParam().even(1), tag), Error) << tag;
}

}  // namespace
}  // namespace keywheel::test
