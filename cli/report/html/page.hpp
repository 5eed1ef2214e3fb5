#pragma once

#include <string>
#include <string_view>

namespace keywheel::cli::html {

/// `text` as text, in an element or in a quoted attribute.
[[nodiscard]] std::string escaped(std::string_view text);

/// A name for a picture's label: escaped, and cut in the middle if it is long.
[[nodiscard]] std::string label(std::string_view name);

/// A whole document round `body`. It has no script, and may fetch nothing.
[[nodiscard]] std::string page(std::string_view title, std::string_view body);

}  // namespace keywheel::cli::html
