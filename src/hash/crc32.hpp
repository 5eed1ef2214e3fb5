#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "hash/bytes.hpp"

namespace keywheel::detail {

/// The bytes taken in one step. In WebAssembly, twelve more tables would be 5% of the download.
#ifdef __wasm__
inline constexpr std::size_t crc32_step = 4;
#else
inline constexpr std::size_t crc32_step = 16;
#endif

/// Table k gives the effect of a byte that has k more bytes after it.
inline constexpr auto crc32_tables = [] {
  std::array<std::array<std::uint32_t, 256>, crc32_step> tables{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0xEDB88320U);
      table[byte] = crc;
    }
  }
  return tables;
}();

/// Of a word that has `following` more bytes after it.
[[nodiscard]] inline std::uint32_t crc32_effect(std::uint32_t word,
                                                std::size_t following) noexcept {
  return crc32_tables[following + 3][word & 255] ^ crc32_tables[following + 2][(word >> 8) & 255] ^
         crc32_tables[following + 1][(word >> 16) & 255] ^ crc32_tables[following][word >> 24];
}

/// The CRC-32 of zlib and Ethernet. `before` is that of whatever came before `bytes`.
[[nodiscard]] inline std::uint32_t crc32_after(std::uint32_t before,
                                               std::string_view bytes) noexcept {
  std::uint32_t crc = ~before;
  // Only the first word of a step waits for the step before.
  for (; bytes.size() >= crc32_step; bytes.remove_prefix(crc32_step)) {
    std::uint32_t others = 0;
    for (std::size_t at = 4; at < crc32_step; at += 4)
      others ^= crc32_effect(load<std::uint32_t>(bytes.data() + at), crc32_step - 4 - at);
    asm("" : "+r"(others));  // Or the compiler makes one chain of all the reads.
    crc = others ^ crc32_effect(crc ^ load<std::uint32_t>(bytes.data()), crc32_step - 4);
  }
  for (; bytes.size() >= 4; bytes.remove_prefix(4))
    crc = crc32_effect(crc ^ load<std::uint32_t>(bytes.data()), 0);
  for (const char byte : bytes) crc = (crc >> 8) ^ crc32_tables[0][(crc ^ byte) & 255];
  return ~crc;
}

}  // namespace keywheel::detail
