#pragma once

#include "index/cell_table.hpp"
#include "schemes/layout.hpp"

namespace keywheel::detail {

/// A layout that reads its answers from a CellTable. `Final` has `table()` and `cell_of(hash)`.
template <class Final>
class TableLayout : public LayoutOf<Final> {
 public:
  [[nodiscard]] NodeId owner(std::uint64_t hash) const noexcept override {
    return self().table().owner(self().cell_of(hash));
  }
  /// Unless a scheme says otherwise, candidates are the owners of the cells that follow.
  void walk(const Probe& probe, CandidateFilter& filter) const noexcept override {
    walk_cells(self().table().owners(), self().cell_of(probe.hash), filter);
  }

  std::size_t replicas(const Probe& probe, std::span<NodeId> out) const noexcept override {
    const std::size_t stored = std::min(out.size(), this->roster().depth());
    if (stored == 0) return 0;
    self().table().replicas(self().cell_of(probe.hash), out.first(stored));
    return stored == out.size() ? stored : this->walk_for_replicas(probe, out, stored);
  }
  void replica_rows(std::span<const std::string_view> keys, const std::uint64_t* hashes,
                    std::size_t width, NodeId* out) const noexcept override {
    if (width == 1 || !is_stored(width)) {
      Layout::replica_rows(keys, hashes, width, out);
      return;
    }
    with_common_width(width, [&](auto row) {
      for (std::size_t i = 0; i < keys.size(); ++i) {
        self().table().replicas(self().cell_of(hashes[i]), {out + i * row, row});
      }
    });
  }

  [[nodiscard]] bool has_cells() const noexcept override { return true; }
  [[nodiscard]] std::span<const PackedNode> cell_owners() const noexcept override {
    return self().table().owners();
  }
  [[nodiscard]] std::size_t memory_bytes() const noexcept override {
    return self().table().memory_bytes();
  }

 private:
  friend Final;
  TableLayout(KeyHash key_hash, Roster roster) : LayoutOf<Final>(key_hash, std::move(roster)) {}

  [[nodiscard]] const Final& self() const noexcept { return static_cast<const Final&>(*this); }
  [[nodiscard]] bool is_stored(std::size_t count) const noexcept {
    return count >= 1 && count <= this->roster().depth();
  }
};

}  // namespace keywheel::detail
