#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <keywheel/cluster.hpp>

#include "hash/key_hash.hpp"
#include "index/roster.hpp"

namespace keywheel::detail {

class Layout;

struct OptionSpec {
  enum class Kind : std::uint8_t { flag, number, choice, hash_tag };

  std::string_view name;
  Kind kind;
  /// Missing where leaving the option out has a meaning of its own.
  std::optional<OptionValue> fallback{};
  std::int64_t least = 0;
  std::int64_t most = 0;
  std::vector<std::string_view> choices{};
};

[[nodiscard]] OptionSpec flag_option(std::string_view name, bool fallback);
[[nodiscard]] OptionSpec number_option(std::string_view name, std::optional<std::int64_t> fallback,
                                       std::int64_t least, std::int64_t most);
[[nodiscard]] OptionSpec choice_option(std::string_view name, std::optional<std::string> fallback,
                                       std::vector<std::string_view> choices);
[[nodiscard]] OptionSpec hash_tag_option();

/// Which of two nodes gets a key that both have an equal claim to.
enum class Ties : std::uint8_t { by_name, first_listed, last_listed };

/// One way to place keys. Its functions get a cluster that has passed the checks common to all
/// schemes, with every option that has a fallback present and of the right type.
struct Scheme {
  std::string_view name;
  std::string_view summary;
  std::vector<OptionSpec> options{};
  /// Anything but by_name makes the order of the nodes part of the placement.
  Ties ties = Ties::by_name;
  bool takes_points = false;
  /// Throws Error for a cluster that `build` could not honour.
  void (*check)(const Cluster&) = nullptr;
  KeyHash (*key_hash)(const Cluster&) = nullptr;
  /// Called only when the roster has a member.
  std::unique_ptr<Layout> (*build)(const Cluster&, KeyHash, const Roster&) = nullptr;
  /// Optional: see keywheel::size_for_nodes. The cluster has not been checked.
  void (*size_for_nodes)(Cluster&) = nullptr;
};

/// Every scheme, the default first.
[[nodiscard]] std::span<const Scheme> all_schemes();

Scheme wheel_scheme();
Scheme ring_scheme();

// Helpers for the functions of a Scheme.

/// The option's value, or `missing` if it is not set.
template <class Value>
[[nodiscard]] Value option(const Cluster& cluster, std::string_view name,
                           const Value& missing = {}) {
  const auto found = cluster.options.find(name);
  return found == cluster.options.end() ? missing : std::get<Value>(found->second);
}

/// `function` with the cluster's hash tag.
[[nodiscard]] KeyHash tagged(const HashFunction& function, const Cluster& cluster);
[[nodiscard]] KeyHash tagged_xxh3(const Cluster& cluster);

struct NamedHash {
  std::string_view name;
  const HashFunction* function;
};

[[nodiscard]] std::vector<std::string_view> names_of(std::span<const NamedHash> hashes);
/// Requires that `name` is among them.
[[nodiscard]] const HashFunction& hash_named(std::span<const NamedHash> hashes,
                                             std::string_view name);

/// Throws Error if a table of `cells` points or slots (`noun`) would be past a limit.
void check_table_size(const Cluster& cluster, std::uint64_t cells, std::string_view noun,
                      std::string_view way_out);
/// Throws Error if a node lists a point above `last`.
void check_explicit_points(const Cluster& cluster, std::uint64_t last);

}  // namespace keywheel::detail
