#pragma once

#include <cstdint>

namespace keywheel::detail {

/// Each slot's owner, a slot being the top bits of a key's XXH3 hash. `owners` is null for a ring
/// that has no such table.
struct OwnerBytes {
  const std::uint8_t* owners = nullptr;
  unsigned shift = 0;

  [[nodiscard]] std::uint32_t at(std::uint64_t hash) const noexcept {
    return owners[hash >> shift];
  }
};

}  // namespace keywheel::detail
