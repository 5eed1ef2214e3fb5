#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace keywheel::detail {

/// The 64 bits of a decimal integer, which may be unsigned, or negative as Java prints a long.
[[nodiscard]] inline std::optional<std::uint64_t> parse_integer_key(std::string_view key) noexcept {
  const auto parse = [&](auto number) -> std::optional<std::uint64_t> {
    const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), number);
    if (error != std::errc{} || end != key.data() + key.size()) return {};
    return static_cast<std::uint64_t>(number);
  };
  return key.starts_with('-') ? parse(std::int64_t{}) : parse(std::uint64_t{});
}

}  // namespace keywheel::detail
