#pragma once

#include <algorithm>
#include <cstddef>

namespace keywheel::detail {

/// How many keys to dump at a time for about a megabyte, going by the sizes so far. A source holds
/// a batch's payloads until they are read, so it starts small and at most doubles.
class BatchSize {
 public:
  static constexpr std::size_t most_keys = 500;

  [[nodiscard]] std::size_t keys() const noexcept { return keys_; }

  void learn(std::size_t keys, std::size_t bytes) noexcept {
    constexpr std::size_t wanted_bytes = std::size_t{1} << 20;
    keys_ = std::clamp<std::size_t>(wanted_bytes * keys / (bytes + 1), 1,
                                    std::min(2 * keys_, most_keys));
  }

 private:
  std::size_t keys_ = 4;
};

}  // namespace keywheel::detail
