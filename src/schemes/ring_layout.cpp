#include "schemes/ring_layout.hpp"

#include "schemes/table_layout.hpp"

namespace keywheel::detail {
namespace {

class RingLayout final : public TableLayout<RingLayout> {
 public:
  RingLayout(KeyHash key_hash, Roster nodes, Points points, std::uint64_t last_position)
      : TableLayout(key_hash, std::move(nodes)),
        last_position_(last_position),
        index_(points, last_position),
        table_(CellTable::from_walk(std::move(points.nodes), roster())) {}

  [[nodiscard]] const CellTable& table() const noexcept { return table_; }
  [[nodiscard]] std::size_t cell_of(std::uint64_t hash) const noexcept {
    return index_.find(hash & last_position_);
  }

  [[nodiscard]] std::optional<std::uint64_t> last_hash() const noexcept override {
    return key_hash().function().last;
  }
  [[nodiscard]] std::uint64_t cell_end(std::uint64_t hash) const noexcept override {
    const std::uint64_t last = key_hash().function().last;
    const std::uint64_t point = index_.position(cell_of(hash));
    return point < hash ? last : std::min(point, last);
  }

  [[nodiscard]] std::size_t memory_bytes() const noexcept override {
    return index_.memory_bytes() + table_.memory_bytes();
  }

 private:
  std::uint64_t last_position_;
  RingIndex index_;
  CellTable table_;
};

}  // namespace

std::unique_ptr<Layout> ring_layout(KeyHash key_hash, const Roster& roster, Points points) {
  if (points.nodes.empty()) return empty_layout(key_hash, roster);
  NodeSet with_points(roster.node_count());
  for (const PackedNode node : points.nodes) with_points.insert(node);
  std::vector<PackedNode> members = roster.members();
  std::erase_if(members, [&](PackedNode node) { return !with_points.contains(node); });
  // Points take 32 bits even where keys hash to fewer.
  const std::uint64_t last_position = key_hash.function().last | UINT32_MAX;
  return std::make_unique<RingLayout>(key_hash, roster.with_members(std::move(members)),
                                      std::move(points), last_position);
}

void add_hashed_points(Points& points, PackedNode node, const HashFunction& hash,
                       std::string_view prefix, std::size_t count) {
  for_each_label_batch(prefix, count, [&](std::span<const std::string_view> labels) {
    const std::size_t first = points.positions.size();
    points.positions.resize(first + labels.size());
    points.nodes.resize(first + labels.size(), node);
    hash.many(labels, &points.positions[first]);
  });
}

}  // namespace keywheel::detail
