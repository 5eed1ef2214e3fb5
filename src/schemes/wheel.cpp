// docs/schemes/wheel.md is the rule.

#include <bit>

#include <fmt/core.h>

#include <keywheel/error.hpp>
#include <keywheel/limits.hpp>

#include "index/wheel_table.hpp"
#include "schemes/layout.hpp"
#include "schemes/scheme.hpp"

namespace keywheel::detail {
namespace {

constexpr std::int64_t default_slots = std::int64_t{1} << 18;

std::vector<WheelNode> wheel_nodes(const Cluster& cluster, const Roster& roster, unsigned bits) {
  std::vector<WheelNode> nodes;
  nodes.reserve(roster.members().size());
  for (const PackedNode id : roster.members()) {
    const std::string& name = cluster.nodes[id].name;
    nodes.emplace_back(std::array{xxh3(name, 1), xxh3(name, 2), xxh3(name, 3)}, roster.weight(id),
                       bits);
  }
  return nodes;
}

class WheelLayout final : public LayoutOf<WheelLayout> {
 public:
  WheelLayout(const Cluster& cluster, KeyHash key_hash, Roster members, unsigned bits)
      : LayoutOf(key_hash, std::move(members)),
        shift_(64 - bits),
        nodes_(wheel_nodes(cluster, roster(), bits)),
        table_(fill_wheel(roster(), nodes_, 1U << bits)) {}

  [[nodiscard]] NodeId owner(std::uint64_t hash) const noexcept override {
    return table_.owner(hash >> shift_);
  }
  void walk(const Probe& probe, CandidateFilter& filter) const noexcept override {
    if (!filter.offer(owner(probe.hash))) return;
    walk_wheel(roster(), nodes_, static_cast<std::uint32_t>(probe.hash >> shift_), filter);
  }
  std::size_t replicas(const Probe& probe, std::span<NodeId> out) const noexcept override {
    if (out.empty() || out.size() > roster().depth()) return Layout::replicas(probe, out);
    table_.replicas(probe.hash >> shift_, out);
    return out.size();
  }

  [[nodiscard]] std::optional<std::uint64_t> last_hash() const noexcept override {
    return UINT64_MAX;
  }
  [[nodiscard]] std::uint64_t cell_end(std::uint64_t hash) const noexcept override {
    return hash | ((std::uint64_t{1} << shift_) - 1);
  }

  [[nodiscard]] std::size_t point_count() const noexcept override { return table_.size(); }
  [[nodiscard]] std::size_t memory_bytes() const noexcept override { return table_.memory_bytes(); }

 private:
  unsigned shift_;
  std::vector<WheelNode> nodes_;
  CellTable table_;
};

std::uint64_t slots_of(const Cluster& cluster) { return option<std::int64_t>(cluster, "slots"); }

void check(const Cluster& cluster) {
  const std::uint64_t slots = slots_of(cluster);
  if (!std::has_single_bit(slots)) {
    throw Error(ErrorCode::invalid,
                fmt::format("option \"slots\": {} is not a power of two; use {} or {}", slots,
                            std::bit_floor(slots), std::bit_ceil(slots)));
  }
  check_table_size(cluster, slots, "slots", "lower \"slots\"");
}

std::unique_ptr<Layout> build(const Cluster& cluster, KeyHash key_hash, Roster roster) {
  return std::make_unique<WheelLayout>(cluster, key_hash, std::move(roster),
                                       std::countr_zero(slots_of(cluster)));
}

void size_for_nodes(Cluster& cluster) {
  if (cluster.nodes.size() <= 512) return;
  const std::size_t slots =
      std::min<std::size_t>(std::bit_ceil(cluster.nodes.size() * 1024), 1 << 22);
  cluster.options.try_emplace("slots", static_cast<std::int64_t>(slots));
}

}  // namespace

Scheme wheel_scheme() {
  return {.name = "wheel",
          .summary = "one table read, exact weights, no needless moves",
          .options = {number_option("slots", default_slots, 256, limits::slots), hash_tag_option()},
          .check = check,
          .key_hash = tagged_xxh3,
          .build = build,
          .size_for_nodes = size_for_nodes};
}

}  // namespace keywheel::detail
