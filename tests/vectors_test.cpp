// Runs the pinned answers in tests/vectors/. A file takes part if its cases have a "ring".

#include <algorithm>
#include <filesystem>
#include <fstream>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <keywheel/keywheel.h>
#include <keywheel/keywheel.hpp>

#include "support/lookups.hpp"

namespace keywheel::test {
namespace {

using nlohmann::json;

void check_c_api(const std::string& text, const Keys& keys, const Placement& placement) {
  keywheel_ring* ring = nullptr;
  ASSERT_EQ(keywheel_ring_parse(text.data(), text.size(), &ring, nullptr), KEYWHEEL_OK);
  EXPECT_EQ(keywheel_fingerprint(ring), placement.fingerprint());
  std::vector<keywheel_key> c_keys;
  for (const std::string& key : keys) c_keys.push_back({key.data(), key.size()});
  NodeIds batch(keys.size());
  keywheel_locate_many(ring, c_keys.data(), c_keys.size(), batch.data());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    EXPECT_EQ(batch[i], placement.locate(keys[i]));
    EXPECT_EQ(keywheel_locate(ring, keys[i].data(), keys[i].size()), batch[i]);
    NodeIds replicas(3);
    replicas.resize(keywheel_replicas(ring, keys[i].data(), keys[i].size(), replicas.data(), 3));
    EXPECT_EQ(replicas, replica_ids(placement, keys[i], 3));
  }
  keywheel_ring_free(ring);
}

void check_case(const json& pinned, const Keys& keys) {
  json ring = pinned.at("ring");
  ring["keywheel"] = 1;
  const Placement placement{parse_cluster(ring.dump())};

  const auto owners = pinned.at("owners").get<NodeIds>();
  ASSERT_EQ(owners.size(), keys.size());
  on_every_kernel([&] {
    NodeIds batch(keys.size());
    placement.locate_many(views(keys), batch);
    for (std::size_t i = 0; i < keys.size(); ++i) {
      ASSERT_EQ(placement.locate(keys[i]), owners[i]) << keys[i];
      ASSERT_EQ(batch[i], owners[i]) << keys[i];
    }
  });

  check_c_api(ring.dump(), keys, placement);

  // Other tools' vectors have neither of these.
  if (pinned.contains("replicas")) {
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const auto expected = pinned.at("replicas").at(i).get<NodeIds>();
      ASSERT_EQ(replica_ids(placement, keys[i], expected.size()), expected) << keys[i];
    }
  }
  if (pinned.contains("fingerprint")) {
    EXPECT_EQ(placement.fingerprint(), pinned.at("fingerprint").get<std::string>());
  }
}

TEST(Vectors, EveryPinnedAnswerHolds) {
  Names pinned_schemes;
  for (const auto& file : std::filesystem::directory_iterator{KEYWHEEL_VECTORS_DIR}) {
    if (file.path().extension() != ".json") continue;
    const json vectors = json::parse(std::ifstream{file.path()});
    for (const json& pinned : vectors.at("cases")) {
      if (!pinned.contains("ring")) continue;
      SCOPED_TRACE(file.path().filename().string() + ": " + pinned.at("name").get<std::string>());
      check_case(pinned, vectors.at("keys").get<Keys>());
      pinned_schemes.push_back(pinned.at("ring").value("scheme", Cluster{}.scheme));
    }
  }
  for (const SchemeInfo& scheme : schemes()) {
    EXPECT_GT(std::count(pinned_schemes.begin(), pinned_schemes.end(), scheme.name), 0)
        << scheme.name << " has no pinned answers";
  }
}

}  // namespace
}  // namespace keywheel::test
