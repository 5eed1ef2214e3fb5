#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

#include "hash/bytes.hpp"

// Austin Appleby's MurmurHash3 x86_32, in steps, since other tools feed it in their own ways.
namespace keywheel::detail {

[[nodiscard]] constexpr std::uint32_t fmix32(std::uint32_t hash) noexcept {
  hash = (hash ^ (hash >> 16)) * 0x85EBCA6BU;
  hash = (hash ^ (hash >> 13)) * 0xC2B2AE35U;
  return hash ^ (hash >> 16);
}

[[nodiscard]] constexpr std::uint32_t murmur3_scramble(std::uint32_t block) noexcept {
  return std::rotl(block * 0xCC9E2D51U, 15) * 0x1B873593U;
}

[[nodiscard]] constexpr std::uint32_t murmur3_block(std::uint32_t state,
                                                    std::uint32_t block) noexcept {
  return std::rotl(state ^ murmur3_scramble(block), 13) * 5 + 0xE6546B64U;
}

/// `tail` is the last partial block, or 0 if there is none.
[[nodiscard]] constexpr std::uint32_t murmur3_finish(std::uint32_t state, std::uint32_t tail,
                                                     std::size_t length) noexcept {
  return fmix32(state ^ murmur3_scramble(tail) ^ static_cast<std::uint32_t>(length));
}

[[nodiscard]] inline std::uint32_t murmur3(std::string_view key) noexcept {
  std::uint32_t state = 0;
  std::size_t at = 0;
  for (; at + 4 <= key.size(); at += 4) {
    state = murmur3_block(state, load<std::uint32_t>(key.data() + at));
  }
  return murmur3_finish(state, load_tail(key.data() + at, key.size() - at), key.size());
}

}  // namespace keywheel::detail
