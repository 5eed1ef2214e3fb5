#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace keywheel::cli {

/// The words of one line of a `keywheel shell` script, given without its newline; none for a blank
/// line or a comment. Throws Error.
[[nodiscard]] std::vector<std::string> script_words(std::string_view line);

}  // namespace keywheel::cli
