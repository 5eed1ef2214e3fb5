#include "hash/murmur3_utf16.hpp"

#include "hash/utf8.hpp"

namespace keywheel::detail {

std::uint32_t murmur3_utf16_decoding(std::string_view text) noexcept {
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

constinit const HashFunction murmur3_utf16_hash =
    hash_function<static_cast<std::uint32_t (*)(std::string_view)>(murmur3_utf16)>();

}  // namespace keywheel::detail
