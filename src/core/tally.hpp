#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

#include <keywheel/limits.hpp>
#include <keywheel/stats.hpp>

#include "schemes/layout.hpp"

// What stats and plans share: the ways to go through a key space, and the count of who holds what.
// An amount is a number of keys or of hashes.
namespace keywheel::detail {

/// The nodes that hold the keys of one hash, the owner first.
class Copies {
 public:
  Copies(const Layout& layout, std::uint64_t hash) noexcept
      : count_(layout.replicas({.hash = hash}, {nodes_.data(), layout.roster().depth()})) {}

  [[nodiscard]] std::span<const NodeId> nodes() const noexcept { return {nodes_.data(), count_}; }

 private:
  std::array<NodeId, limits::replicas> nodes_;
  std::size_t count_;
};

/// The same for each of at most batch_size keys.
class BatchCopies {
 public:
  BatchCopies(const Layout& layout, std::span<const std::string_view> keys,
              const std::uint64_t* hashes) noexcept
      : keys_(keys.size()), depth_(layout.roster().depth()) {
    layout.replica_rows(keys, hashes, depth_, nodes_.data());
  }

  [[nodiscard]] std::size_t depth() const noexcept { return depth_; }
  [[nodiscard]] std::span<const NodeId> all() const noexcept {
    return {nodes_.data(), keys_ * depth_};
  }

 private:
  std::array<NodeId, batch_size * limits::replicas> nodes_;
  std::size_t keys_;
  std::size_t depth_;
};

class LoadTally {
 public:
  explicit LoadTally(const Placement& placement)
      : placement_(placement), amounts_(placement.cluster().nodes.size()) {}

  [[nodiscard]] const Placement& placement() const noexcept { return placement_; }
  [[nodiscard]] const Layout& layout() const noexcept { return placement_.layout(); }

  /// `nodes` must not hold no_node.
  void add(std::span<const NodeId> nodes, double amount) noexcept {
    for (const NodeId node : nodes) amounts_[node] += amount;
  }
  [[nodiscard]] double amount(NodeId node) const noexcept { return amounts_[node]; }
  [[nodiscard]] Stats result(Basis basis, std::uint64_t keys) const;

 private:
  Placement placement_;
  std::vector<double> amounts_;
};

/// Where both layouts divide one key hash into cells: the hashes from 0 to this one stand for all.
[[nodiscard]] std::optional<std::uint64_t> last_common_hash(const Layout& a,
                                                            const Layout& b) noexcept;

[[nodiscard]] inline bool share_cells(const Layout& a, const Layout& b) noexcept {
  return last_common_hash(a, b).has_value();
}

/// Calls `visit(first, last)` for each run of those hashes that lies within one cell of both
/// layouts, in rising order. Requires share_cells(a, b).
template <class Visit>
void for_each_common_cell(const Layout& a, const Layout& b, const Visit& visit) {
  const std::uint64_t last_hash = last_common_hash(a, b).value_or(0);
  for (std::uint64_t first = 0;;) {
    const std::uint64_t last = std::min({a.cell_end(first), b.cell_end(first), last_hash});
    visit(first, last);
    if (last == last_hash) return;
    first = last + 1;
  }
}

[[nodiscard]] inline double hashes_in(std::uint64_t first, std::uint64_t last) noexcept {
  return static_cast<double>(last - first) + 1;
}

/// Feeds the fixed sample of keys behind an estimate, in batches. It is smaller where each key
/// takes many `lookup_steps`.
void for_each_sample_batch(std::size_t lookup_steps,
                           const std::function<void(std::span<const std::string_view>)>& visit);

}  // namespace keywheel::detail
