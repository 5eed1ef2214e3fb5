#pragma once

#include <span>
#include <string>

#include "args/command.hpp"

namespace keywheel::cli {

[[nodiscard]] std::string program_help(std::span<const Command> commands);
[[nodiscard]] std::string command_help(const Command& command);

/// As a usage line shows it, such as "[KEY...]".
[[nodiscard]] std::string synopsis(const Positional& positional);

}  // namespace keywheel::cli
