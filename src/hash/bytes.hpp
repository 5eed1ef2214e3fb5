#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

namespace keywheel::detail {

static_assert(std::endian::native == std::endian::little, "keywheel needs a little-endian CPU");

/// The little-endian number at `bytes`, which need not be aligned.
template <class Word>
[[nodiscard]] inline Word load(const char* bytes) noexcept {
  Word word;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

/// The little-endian number made of the `count` bytes at `bytes`, for a count from 0 to 3.
[[nodiscard]] inline std::uint32_t load_tail(const char* bytes, std::size_t count) noexcept {
  std::uint32_t word = 0;
  for (std::size_t i = 0; i < count; ++i) {
    word |= std::uint32_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
  }
  return word;
}

}  // namespace keywheel::detail
