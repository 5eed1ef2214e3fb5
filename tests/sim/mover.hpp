#pragma once

#include "sim/world.hpp"

namespace keywheel::sim {

/// The commands that an operator gives. Each throws Error if it cannot finish, or Killed, and may
/// then be given again.
class Mover {
 public:
  virtual ~Mover() = default;

  virtual void guard() = 0;
  /// To the nodes of `next`, at its addresses.
  virtual void migrate(const Shape& next) = 0;
  virtual void revert() = 0;
  virtual void fail_over(std::size_t node) = 0;
};

/// The library's, through its public functions.
[[nodiscard]] std::unique_ptr<Mover> real_mover(World& world, const Shape& first);
/// One that makes the same changes with the same scripts, and is many times faster: it has no
/// preflight, listing, record, ledger or audit.
[[nodiscard]] std::unique_ptr<Mover> thin_mover(World& world, const Shape& first);

}  // namespace keywheel::sim
