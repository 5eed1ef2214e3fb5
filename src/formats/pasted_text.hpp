#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace keywheel::detail {

/// Text pasted from a page or a word processor brings characters that cannot be seen, or that pass
/// for a space or a quote. Describes the first, as in "an invisible character (U+00A0)".
[[nodiscard]] std::optional<std::string> pasted_character(std::string_view text);

}  // namespace keywheel::detail
