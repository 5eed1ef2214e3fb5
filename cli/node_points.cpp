#include "node_points.hpp"

#include "schemes/layout.hpp"

namespace keywheel::cli {

std::size_t points_of(const Placement& placement, NodeId node) {
  const detail::Layout& layout = placement.layout();
  if (node == no_node || layout.point_count() == 0) {
    return 0;
  }
  // Points take 32 bits even where keys hash to fewer.
  const std::uint64_t last =
      layout.modulus() != 0 ? layout.modulus() - 1 : layout.key_hash().function().last | UINT32_MAX;
  std::size_t cells = 0;
  for (std::uint64_t first = 0;; first = layout.cell_end(first) + 1) {
    cells += layout.owner(first) == node ? 1 : 0;
    if (layout.cell_end(first) >= last) {
      break;
    }
  }
  // Slots are all one size. On a ring, the first point also owns what follows the last.
  const bool is_ring = layout.cell_end(0) != last / layout.point_count();
  const bool counted_twice =
      is_ring && cells > 1 && layout.owner(0) == node && layout.owner(last) == node;
  return cells - (counted_twice ? 1 : 0);
}

}  // namespace keywheel::cli
