#pragma once

#include <chrono>
#include <cstdint>

// The time, for code that waits on servers. The simulator links its own in place of clock.cpp.
namespace keywheel::detail {

/// Unix milliseconds, on this machine.
[[nodiscard]] std::int64_t unix_time() noexcept;
[[nodiscard]] std::chrono::steady_clock::time_point steady_time() noexcept;
void sleep_for(std::chrono::milliseconds time);

}  // namespace keywheel::detail
