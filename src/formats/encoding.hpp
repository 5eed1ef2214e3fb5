#pragma once

#include <string_view>

namespace keywheel::detail {

/// The byte-order mark that some editors put at the start of a UTF-8 file.
inline constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";

/// Whether a file that begins with `start` is UTF-16: it has the mark, or every other byte is NUL.
[[nodiscard]] constexpr bool is_utf16(std::string_view start) noexcept {
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) {
    return true;
  }
  const auto nul = [&](std::size_t at) { return start[at] == '\0'; };
  return start.size() >= 4 && nul(0) == nul(2) && nul(1) == nul(3) && nul(0) != nul(1);
}

}  // namespace keywheel::detail
