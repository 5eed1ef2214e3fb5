#pragma once

// Keys to look up, and answers in a form that can be compared.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <keywheel/placement.hpp>

namespace keywheel::test {

using Keys = std::vector<std::string>;
using Names = std::vector<std::string>;
using NodeIds = std::vector<NodeId>;

/// "key0", "key1" and so on.
[[nodiscard]] Keys numbered_keys(std::size_t count);
/// Seeded bytes of every value.
[[nodiscard]] std::string random_bytes(std::size_t length, std::uint64_t seed);
[[nodiscard]] std::vector<std::string_view> views(const Keys& keys);

/// The node's name, or "" for no_node.
[[nodiscard]] std::string name_of(const Placement& placement, NodeId id);
/// Each key's owner, by name, so that different clusters can be compared.
[[nodiscard]] Names owner_names(const Placement& placement, const Keys& keys);
[[nodiscard]] NodeIds replica_ids(const Placement& placement, std::string_view key,
                                  std::size_t count);
[[nodiscard]] Names replica_names(const Placement& placement, std::string_view key,
                                  std::size_t count);

/// Puts node i in zone number i mod `zones`.
[[nodiscard]] Cluster in_zones(Cluster cluster, std::size_t zones);
[[nodiscard]] Cluster keeping(Cluster cluster, std::uint32_t replicas);

/// Runs `check` under each kernel that the CPU has, then goes back to the one in use before.
void on_every_kernel(const std::function<void()>& check);

}  // namespace keywheel::test
