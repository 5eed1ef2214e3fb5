#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <random>
#include <stop_token>

namespace keywheel::detail::etcd {

/// Pauses that double, with jitter so that a fleet does not come back all at once.
class Backoff {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Backoff(std::chrono::milliseconds longest) : longest_(longest) {}

  /// Ends early at `deadline`, or when stopped.
  void pause(const std::stop_token& stop, Clock::time_point deadline = Clock::time_point::max()) {
    std::random_device random;
    std::uniform_int_distribution jitter(next_.count() / 2, next_.count());
    const auto until = Clock::now() + std::chrono::milliseconds(jitter(random));
    next_ = std::min(next_ * 2, longest_);

    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_until(lock, stop, std::min(until, deadline),
                                             [] { return false; });
  }

  void reset() noexcept { next_ = shortest; }

 private:
  static constexpr std::chrono::milliseconds shortest{50};
  std::chrono::milliseconds longest_;
  std::chrono::milliseconds next_ = shortest;
};

}  // namespace keywheel::detail::etcd
