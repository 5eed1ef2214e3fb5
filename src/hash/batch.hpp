#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

namespace keywheel::detail {

/// Keys in one call of a batch kernel: few enough that they and their hashes stay in the L1 cache.
inline constexpr std::size_t batch_size = 256;

/// Calls `visit(batch, offset)` for each run of at most batch_size items.
template <class Item, class Visit>
void for_each_batch(std::span<Item> items, const Visit& visit) {
  for (std::size_t offset = 0; offset < items.size(); offset += batch_size) {
    visit(items.subspan(offset, std::min(batch_size, items.size() - offset)), offset);
  }
}

}  // namespace keywheel::detail
