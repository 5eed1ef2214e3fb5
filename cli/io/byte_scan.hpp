#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace keywheel::cli {

/// find_all() reads this many bytes past its text, and writes this many entries past its result.
inline constexpr std::size_t scan_slack = 64;

/// Writes the offset of every `byte` in `text` to `offsets`, and returns how many there are.
/// On short lines this beats a memchr() for each, which mispredicts once a line.
std::size_t find_all(std::string_view text, char byte, std::uint32_t* offsets) noexcept;

}  // namespace keywheel::cli
