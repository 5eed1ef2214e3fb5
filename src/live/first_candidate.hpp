#pragma once

#include "schemes/layout.hpp"

namespace keywheel::detail {

/// The first of a key's candidates for which `accept(node)` holds, or no_node. `accept` may be
/// asked about any node, in any order, and more than once.
template <class Accept>
[[nodiscard]] NodeId first_candidate(const Layout& layout, const Probe& probe,
                                     const Accept& accept) noexcept {
  struct First final : CandidateFilter {
    explicit First(const Accept& test) : accept(test) {}
    [[nodiscard]] bool wants(NodeId node) const noexcept override { return accept(node); }
    bool take(NodeId node) noexcept override {
      found = node;
      return false;
    }
    const Accept& accept;
    NodeId found = no_node;
  } first(accept);
  layout.walk(probe, first);
  return first.found;
}

}  // namespace keywheel::detail
