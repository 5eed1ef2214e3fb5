#include "hash/murmur3_utf16.hpp"

#include <array>
#include <bit>

#include "hash/bytes.hpp"
#include "hash/murmur3.hpp"
#include "hash/utf8.hpp"

namespace keywheel::detail {
namespace {

[[gnu::noinline]] std::uint32_t hash_decoded(std::string_view text) noexcept {
  std::uint32_t state = 0;
  std::uint32_t half_block = 0;
  std::size_t units = 0;
  const auto add = [&](std::uint32_t unit) {
    if (units++ % 2 == 0) {
      half_block = unit;
    } else {
      state = murmur3_block(state, half_block | unit << 16);
      half_block = 0;
    }
  };
  while (!text.empty()) {
    CodePoint point = first_code_point(text);
    if (point.bytes == 0) point = {0xFFFD, 1};
    if (point.value > 0xFFFF) {
      add(0xD800 + ((point.value - 0x10000) >> 10));
      add(0xDC00 + (point.value & 0x3FF));
    } else {
      add(point.value);
    }
    text.remove_prefix(point.bytes);
  }
  return murmur3_finish(state, half_block, units);
}

/// The four blocks that eight ASCII bytes make.
std::array<std::uint32_t, 4> widened(std::uint64_t word) noexcept {
  using Words [[gnu::vector_size(16)]] = std::uint64_t;
  using Bytes [[gnu::vector_size(16)]] = std::uint8_t;
  const auto bytes = std::bit_cast<Bytes>(Words{word, 0});
  return std::bit_cast<std::array<std::uint32_t, 4>>(__builtin_shufflevector(
      bytes, Bytes{}, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23));
}

/// The bytes that are left after the last whole eight, padded with zeros.
std::uint64_t last_bytes(std::string_view text) noexcept {
  const std::size_t size = text.size();
  if (size >= 8) {
    return load<std::uint64_t>(text.data() + size - 8) >> 8 >> (56 - 8 * (size % 8));
  }
  if (size < 4) return load_tail(text.data(), size);
  const std::uint64_t end = load<std::uint32_t>(text.data() + size - 4);
  return load<std::uint32_t>(text.data()) | end << (8 * (size - 4));
}

}  // namespace

std::uint32_t murmur3_utf16(std::u16string_view units) noexcept {
  std::uint32_t state = 0;
  std::size_t at = 0;
  for (; at + 2 <= units.size(); at += 2) {
    state = murmur3_block(state, units[at] | std::uint32_t{units[at + 1]} << 16);
  }
  return murmur3_finish(state, at < units.size() ? units[at] : 0, units.size());
}

std::uint32_t murmur3_utf16_of_utf8(std::string_view text) noexcept {
  constexpr std::uint64_t high_bits = 0x8080808080808080;
  const std::uint64_t rest = last_bytes(text);
  if ((rest & high_bits) != 0) [[unlikely]]
    return hash_decoded(text);
  std::uint32_t state = 0;
  for (std::size_t at = 0; at + 8 <= text.size(); at += 8) {
    const auto word = load<std::uint64_t>(text.data() + at);
    if ((word & high_bits) != 0) [[unlikely]]
      return hash_decoded(text);
    for (const std::uint32_t block : widened(word)) state = murmur3_block(state, block);
  }

  // Working out every way that the text could end, and picking one, costs less than a mispredicted
  // branch. The block after the last whole one is the tail, or zero.
  const std::array<std::uint32_t, 4> blocks = widened(rest);
  std::array<std::uint32_t, 4> endings;
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    endings[i] = state ^ murmur3_scramble(blocks[i]);
    state = murmur3_block(state, blocks[i]);
  }
  return murmur3_finish(endings[text.size() % 8 / 2], 0, text.size());
}

constinit const HashFunction murmur3_utf16_hash = hash_function<murmur3_utf16_of_utf8>();

}  // namespace keywheel::detail
