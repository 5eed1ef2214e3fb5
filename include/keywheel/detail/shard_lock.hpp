#pragma once

#include <atomic>
#include <cstdint>

namespace keywheel::detail {

/// A mutex in one word, so that it shares a cache line with what it guards. A waiter spins briefly,
/// then sleeps. The three states are those of Drepper's "Futexes Are Tricky".
class ShardLock {
 public:
  void lock() noexcept {
    if (!try_lock()) [[unlikely]]
      wait_and_lock();
  }

  void unlock() noexcept {
    if (state_.exchange(open, std::memory_order_release) == awaited) [[unlikely]]
      wake_one();
  }

 private:
  static constexpr std::uint32_t open = 0;
  static constexpr std::uint32_t held = 1;
  static constexpr std::uint32_t awaited = 2;  ///< Held, and a thread may be asleep.

  bool try_lock() noexcept {
    std::uint32_t expected = open;
    return state_.compare_exchange_strong(expected, held, std::memory_order_acquire,
                                          std::memory_order_relaxed);
  }
  void wait_and_lock() noexcept;
  void wake_one() noexcept;

  std::atomic<std::uint32_t> state_{open};
};

}  // namespace keywheel::detail
