#pragma once

#include <chrono>
#include <string>

// Settings from the environment. All throw Error, naming the variable and never its value.
namespace keywheel::detail {

/// Empty if it is not set.
[[nodiscard]] std::string environment(const std::string& name);

/// The variable itself, or the contents of the file that `name` + "_FILE" names, less a byte-order
/// mark and a final line end.
[[nodiscard]] std::string secret_from_environment(const std::string& name);

[[nodiscard]] std::chrono::milliseconds seconds_from_environment(
    const std::string& name, std::chrono::milliseconds fallback);

}  // namespace keywheel::detail
