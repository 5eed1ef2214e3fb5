#pragma once

#include <keywheel/refusal.hpp>

namespace keywheel::cli {

/// Lines that give each way with its commands, ready to paste, after a line feed; empty for none.
[[nodiscard]] std::string advice(const std::vector<WayOn>& ways);

}  // namespace keywheel::cli
