#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace keywheel::detail {

// Static, as xxHash's own inlined functions are.
[[nodiscard]] static inline std::uint64_t xxh3(std::string_view key) noexcept {
  return XXH3_64bits(key.data(), key.size());
}

[[nodiscard]] static inline std::uint64_t xxh3(std::string_view key, std::uint64_t seed) noexcept {
  return XXH3_64bits_withSeed(key.data(), key.size(), seed);
}

/// `hashes[i] = xxh3(keys[i])`, for at most batch_size keys.
void xxh3_many(std::span<const std::string_view> keys, std::uint64_t* hashes) noexcept;

}  // namespace keywheel::detail
