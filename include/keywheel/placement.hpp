#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <keywheel/cluster.hpp>

namespace keywheel {

namespace detail {
class Layout;
struct PlacementState;
}  // namespace detail

/// Says which node owns a key. It is built once and never changes, so any number of threads may
/// share it; copies are cheap and share one table. Lookups take no lock, allocate nothing and do
/// not throw. Keys are bytes, and text is its UTF-8.
class Placement {
 public:
  /// Throws Error if the cluster is not valid.
  explicit Placement(Cluster cluster);

  // Moving copies, so that a Placement is never left without a table.
  Placement(const Placement&) = default;
  Placement& operator=(const Placement&) = default;
  ~Placement() = default;

  /// The key's owner, or no_node if no node has weight.
  [[nodiscard]] NodeId locate(std::string_view key) const noexcept {
    return locate_(*layout_, key);
  }

  /// The scheme's hash of a key, after any hash tag: `locate(key) == locate_hash(hash(key))`.
  /// `pymemcache` alone has no such hash; there, locate_hash places its argument's decimal text.
  [[nodiscard]] std::uint64_t hash(std::string_view key) const noexcept;
  [[nodiscard]] NodeId locate_hash(std::uint64_t hash) const noexcept;

  /// `owners[i] = locate(keys[i])`, with vector instructions. Stops at the end of the shorter span.
  void locate_many(std::span<const std::string_view> keys, std::span<NodeId> owners) const noexcept;

  /// Fills `out` with distinct nodes spread over zones, the owner first, and returns how many:
  /// fewer than `out.size()` if the nodes run out. A shorter list is a prefix of a longer one. Up
  /// to Cluster::replicas come from the table, if the scheme has one; each further one may cost a
  /// pass over the nodes.
  std::size_t replicas(std::string_view key, std::span<NodeId> out) const noexcept;
  std::size_t replicas_hash(std::uint64_t hash, std::span<NodeId> out) const noexcept;
  /// `count` replicas for each key, one list after another; a list that runs short ends in no_node.
  /// Stops where `out` has no room for a whole list.
  void replicas_many(std::span<const std::string_view> keys, std::size_t count,
                     std::span<NodeId> out) const noexcept;

  /// Throws Error for the first key that the scheme's own tool could not take. Only `guava` has
  /// such keys: all that are not 64-bit integers in decimal. Lookups place those by their XXH3.
  void check_keys(std::span<const std::string_view> keys) const;

  /// The cluster, normalized. Its nodes are in the order given.
  [[nodiscard]] const Cluster& cluster() const noexcept;
  /// Requires `id != no_node`.
  [[nodiscard]] const Node& node(NodeId id) const noexcept { return cluster().nodes[id]; }
  [[nodiscard]] const std::string& fingerprint() const noexcept;
  /// Points on the ring, or slots in the table; 0 for a scheme that keeps neither.
  [[nodiscard]] std::size_t point_count() const noexcept;
  /// Those of one node. Takes a pass over the table.
  [[nodiscard]] std::size_t point_count(NodeId id) const noexcept;
  /// Bytes that the lookup tables take.
  [[nodiscard]] std::size_t memory_bytes() const noexcept;

  /// For the library's own use.
  [[nodiscard]] const detail::Layout& layout() const noexcept { return *layout_; }

 private:
  std::shared_ptr<const detail::PlacementState> state_;
  const detail::Layout* layout_;
  NodeId (*locate_)(const detail::Layout&, std::string_view) noexcept;
};

}  // namespace keywheel
