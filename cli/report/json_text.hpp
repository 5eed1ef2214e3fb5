#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace keywheel::cli {

/// `text` as a JSON string, or nothing if it is not UTF-8.
[[nodiscard]] std::optional<std::string> json_string(std::string_view text);

}  // namespace keywheel::cli
