#pragma once

#include <cmath>

#include <fmt/core.h>

#include <keywheel/error.hpp>
#include <keywheel/limits.hpp>
#include <keywheel/placement.hpp>

#include "live/first_candidate.hpp"

namespace keywheel::detail {

/// The rule of bounded loads, apart from how loads are kept.
class LoadCaps {
 public:
  LoadCaps(const Placement& placement, double factor)
      : placement_(placement), layout_(&placement.layout()) {
    if (!(factor >= 1 && factor <= limits::load_factor)) {
      throw Error(
          ErrorCode::invalid,
          fmt::format("factor: {} is not from 1 to {}; below 1 the caps cannot hold all the load",
                      factor, limits::load_factor));
    }
    factor_ = static_cast<std::uint64_t>(std::llround(factor * million));
    // A node that a scheme gives no points cannot take its share.
    for (const NodeId id : layout_->roster().members())
      scale_ += million * layout_->roster().weight(id);
  }

  [[nodiscard]] const Placement& placement() const noexcept { return placement_; }

  /// Whether a node that has `load` is under its cap, where `total` includes the load to be placed.
  /// A whole number is under ceil(x) exactly when it is under x, so nothing is rounded.
  [[nodiscard]] bool has_room(NodeId id, std::uint64_t load, std::uint64_t total) const noexcept {
    return __uint128_t{load} * scale_ <
           __uint128_t{total} * (factor_ * layout_->roster().weight(id));
  }

  /// The first candidate with room, by `load_of(id)`; no_node if there is none.
  template <class LoadOf>
  [[nodiscard]] NodeId first_with_room(std::string_view key, std::uint64_t total,
                                       const LoadOf& load_of) const noexcept {
    return first_candidate(*layout_, layout_->probe(key),
                           [&](NodeId id) { return has_room(id, load_of(id), total); });
  }

 private:
  static constexpr std::uint64_t million = 1'000'000;

  Placement placement_;
  const Layout* layout_;
  /// In millionths, as `scale_`, the total weight, is.
  std::uint64_t factor_ = 0;
  std::uint64_t scale_ = 0;
};

}  // namespace keywheel::detail
