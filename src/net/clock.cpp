#include "net/clock.hpp"

#include <thread>

namespace keywheel::detail {

std::int64_t unix_time() noexcept {
  return std::chrono::duration_cast<std::chrono::milliseconds>(
             std::chrono::system_clock::now().time_since_epoch())
      .count();
}

std::chrono::steady_clock::time_point steady_time() noexcept {
  return std::chrono::steady_clock::now();
}

void sleep_for(std::chrono::milliseconds time) { std::this_thread::sleep_for(time); }

}  // namespace keywheel::detail
