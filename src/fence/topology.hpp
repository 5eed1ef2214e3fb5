#pragma once

#include "core/change.hpp"
#include "fence/epoch.hpp"

namespace keywheel::detail {

/// Sets, in each database, of the keys whose true value is on the server that holds the set.
inline constexpr std::string_view move_marks = "__keywheel__:moved";
inline constexpr std::string_view revert_marks = "__keywheel__:reverted";

/// One published state of a fleet. Commands always run on `change.to()`; `change.from()` is
/// the ring that keys are leaving, or the same ring when the fleet is stable.
struct Topology {
  /// Throws Error if the ring is of memcached, or is not one that a Change takes.
  explicit Topology(const Placement& ring);

  [[nodiscard]] bool keys_are_moving() const noexcept {
    return phase == Phase::move || phase == Phase::revert;
  }
  [[nodiscard]] std::string_view marks() const noexcept {
    return phase == Phase::revert || phase == Phase::revert_clean ? revert_marks : move_marks;
  }

  Phase phase;
  Epoch epoch;
  Change change;
};

}  // namespace keywheel::detail
