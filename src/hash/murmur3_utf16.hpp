#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "hash/bytes.hpp"
#include "hash/key_hash.hpp"
#include "hash/murmur3.hpp"

// JavaScript hashwheel's hash: MurmurHash3 x86_32 over UTF-16 code units, two to a block, finished
// with the count of units where the original has the count of bytes.
namespace keywheel::detail {

/// Lone surrogates are hashed as they are.
[[nodiscard]] inline std::uint32_t murmur3_utf16(std::u16string_view units) noexcept {
  std::uint32_t state = 0;
  std::size_t at = 0;
  for (; at + 2 <= units.size(); at += 2) {
    state = murmur3_block(state, units[at] | std::uint32_t{units[at + 1]} << 16);
  }
  return murmur3_finish(state, at < units.size() ? units[at] : 0, units.size());
}

/// Of UTF-8 text as UTF-16. Each byte that is not part of well-formed UTF-8 counts as U+FFFD.
[[nodiscard]] std::uint32_t murmur3_utf16_decoding(std::string_view text) noexcept;

/// The same, but faster for ASCII.
[[nodiscard]] inline std::uint32_t murmur3_utf16(std::string_view text) noexcept {
  constexpr std::uint64_t high_bits = 0x8080808080808080;
  const std::size_t size = text.size();
  // The bytes after the last whole eight, padded with zeros.
  std::uint64_t rest = 0;
  if (size >= 8) [[likely]] {
    rest = load<std::uint64_t>(text.data() + size - 8) >> 8 >> (56 - 8 * (size % 8));
  } else if (size >= 4) {
    const std::uint64_t end = load<std::uint32_t>(text.data() + size - 4);
    rest = load<std::uint32_t>(text.data()) | end << (8 * (size - 4));
  } else {
    rest = load_tail(text.data(), size);
  }
  if ((rest & high_bits) != 0) return murmur3_utf16_decoding(text);

  const auto block = [](unsigned char first, unsigned char second) {
    return first | std::uint32_t{second} << 16;
  };
  std::uint32_t state = 0;
  for (std::size_t at = 0; at + 8 <= size; at += 8) {
    const char* bytes = text.data() + at;
    if ((load<std::uint64_t>(bytes) & high_bits) != 0) return murmur3_utf16_decoding(text);
    for (std::size_t i = 0; i < 8; i += 2) {
      state = murmur3_block(state, block(bytes[i], bytes[i + 1]));
    }
  }

  // Working out every way that the text could end, and picking one, costs less than a mispredicted
  // branch. The block after the last whole one is the tail, or zero.
  std::array<std::uint32_t, 4> endings;
  for (std::uint32_t& ending : endings) {
    const std::uint32_t next = block(rest & 0xFF, rest >> 8 & 0xFF);
    ending = state ^ murmur3_scramble(next);
    state = murmur3_block(state, next);
    rest >>= 16;
  }
  return murmur3_finish(endings[size % 8 / 2], 0, size);
}

extern const HashFunction murmur3_utf16_hash;

}  // namespace keywheel::detail
