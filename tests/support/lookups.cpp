#include "support/lookups.hpp"

#include <random>

#include <gtest/gtest.h>

#include <keywheel/version.hpp>

namespace keywheel::test {

Keys numbered_keys(std::size_t count) {
  Keys keys;
  for (std::size_t i = 0; i < count; ++i) keys.push_back("key" + std::to_string(i));
  return keys;
}

std::string random_bytes(std::size_t length, std::uint64_t seed) {
  std::mt19937_64 random{seed};
  std::string bytes(length, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

std::vector<std::string_view> views(const Keys& keys) { return {keys.begin(), keys.end()}; }

std::string name_of(const Placement& placement, NodeId id) {
  return id == no_node ? std::string{} : placement.cluster().nodes.at(id).name;
}

Names owner_names(const Placement& placement, const Keys& keys) {
  Names names;
  for (const std::string& key : keys) names.push_back(name_of(placement, placement.locate(key)));
  return names;
}

NodeIds replica_ids(const Placement& placement, std::string_view key, std::size_t count) {
  NodeIds ids(count, no_node);
  ids.resize(placement.replicas(key, ids));
  return ids;
}

Names replica_names(const Placement& placement, std::string_view key, std::size_t count) {
  Names names;
  for (const NodeId id : replica_ids(placement, key, count)) {
    names.push_back(name_of(placement, id));
  }
  return names;
}

Cluster in_zones(Cluster cluster, std::size_t zones) {
  for (std::size_t i = 0; i < cluster.nodes.size(); ++i) {
    cluster.nodes[i].zone = "zone" + std::to_string(i % zones);
  }
  return cluster;
}

Cluster keeping(Cluster cluster, std::uint32_t replicas) {
  cluster.replicas = replicas;
  return cluster;
}

void on_every_kernel(const std::function<void()>& check) {
  const std::string original{kernel()};
  for (const std::string_view name : kernels()) {
    SCOPED_TRACE("kernel " + std::string{name});
    use_kernel(name);
    check();
  }
  use_kernel(original);
}

}  // namespace keywheel::test
