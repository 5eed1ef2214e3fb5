#pragma once

#include <span>
#include <string>
#include <string_view>

// Helpers for reading what people type and for quoting it back in messages.
namespace keywheel::detail {

/// `text` with ASCII letters in lower case.
[[nodiscard]] std::string lower_case(std::string_view text);

/// `text` in double quotes, cut if long, with control characters and stray bytes escaped.
[[nodiscard]] std::string quoted(std::string_view text);

/// The end of a message about an unknown word: `did you mean "weight"?` if one of `known` is near
/// it, and otherwise `expected one of: name, weight`.
[[nodiscard]] std::string suggestion(std::string_view unknown,
                                     std::span<const std::string_view> known);

/// Whether `text` is well-formed UTF-8 without control characters.
[[nodiscard]] bool is_printable_utf8(std::string_view text) noexcept;

}  // namespace keywheel::detail
