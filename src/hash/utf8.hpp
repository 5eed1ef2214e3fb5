#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <string_view>

namespace keywheel::detail {

struct CodePoint {
  char32_t value;
  /// 0 if the text does not start with well-formed UTF-8.
  std::size_t bytes;
};

/// Requires that `text` is not empty.
[[nodiscard]] constexpr CodePoint first_code_point(std::string_view text) noexcept {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const std::size_t bytes = std::countl_one(lead);
  if (bytes < 2 || bytes > 4 || bytes > text.size()) return {lead, 0};
  char32_t value = lead & (0x7FU >> bytes);
  for (std::size_t i = 1; i < bytes; ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    if ((byte & 0xC0) != 0x80) return {lead, 0};
    value = value << 6 | (byte & 0x3FU);
  }
  constexpr std::array<char32_t, 3> least{0x80, 0x800, 0x10000};
  const bool surrogate = value >= 0xD800 && value <= 0xDFFF;
  if (value < least[bytes - 2] || value > 0x10FFFF || surrogate) return {lead, 0};
  return {value, bytes};
}

}  // namespace keywheel::detail
