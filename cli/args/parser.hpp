#pragma once

#include <optional>
#include <span>
#include <string>

#include "args/command.hpp"

namespace keywheel::cli {

/// Matches the words after a command's name to its description. Returns nothing if they ask for
/// help. Throws UsageError.
[[nodiscard]] std::optional<Arguments> parse_arguments(const Command& command,
                                                       std::span<const std::string> words);

}  // namespace keywheel::cli
