#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "hash/bytes.hpp"

namespace keywheel::detail {

/// Table k gives the effect of a byte that has k more bytes after it.
inline constexpr auto crc32_tables = [] {
  std::array<std::array<std::uint32_t, 256>, 4> tables{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0xEDB88320U);
      table[byte] = crc;
    }
  }
  return tables;
}();

/// The CRC-32 of zlib and Ethernet. `before` is that of whatever came before `bytes`.
[[nodiscard]] inline std::uint32_t crc32_after(std::uint32_t before,
                                               std::string_view bytes) noexcept {
  std::uint32_t crc = ~before;
  for (; bytes.size() >= 4; bytes.remove_prefix(4)) {
    crc ^= load<std::uint32_t>(bytes.data());
    crc = crc32_tables[3][crc & 255] ^ crc32_tables[2][(crc >> 8) & 255] ^
          crc32_tables[1][(crc >> 16) & 255] ^ crc32_tables[0][crc >> 24];
  }
  for (const char byte : bytes) crc = (crc >> 8) ^ crc32_tables[0][(crc ^ byte) & 255];
  return ~crc;
}

}  // namespace keywheel::detail
