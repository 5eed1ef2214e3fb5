#pragma once

#include <chrono>
#include <string>

// Settings from the environment. All throw Error, naming the variable and never its value.
namespace keywheel::detail {

/// Empty if it is not set.
[[nodiscard]] std::string environment(const std::string& name);

/// The variable itself, or the one line that is not blank in the file that `name` + "_FILE" names.
/// Spaces around that line may or may not be meant, and so are refused.
[[nodiscard]] std::string secret_from_environment(const std::string& name);

[[nodiscard]] std::chrono::milliseconds seconds_from_environment(
    const std::string& name, std::chrono::milliseconds fallback);

}  // namespace keywheel::detail
