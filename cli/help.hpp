#pragma once

#include <span>
#include <string>

#include "command.hpp"

namespace keywheel::cli {

[[nodiscard]] std::string program_help(std::span<const Command> commands);
[[nodiscard]] std::string command_help(const Command& command);

}  // namespace keywheel::cli
