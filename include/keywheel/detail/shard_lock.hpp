#pragma once

#include <atomic>

namespace keywheel::detail {

/// A mutex in two bytes, so that it shares a cache line with what it guards. A waiter spins
/// briefly, then sleeps.
///
/// Unlocking is a plain store, since a second atomic update would cost as much as a lookup. So it
/// can miss a thread that is just going to sleep, and for that reason no sleep is without end.
class ShardLock {
 public:
  void lock() noexcept {
    if (!try_lock()) [[unlikely]]
      wait_and_lock();
  }

  void unlock() noexcept {
    held_.store(false, std::memory_order_release);
    if (awaited_.load(std::memory_order_relaxed)) [[unlikely]]
      wake_one();
  }

 private:
  bool try_lock() noexcept { return !held_.exchange(true, std::memory_order_acquire); }
  void wait_and_lock() noexcept;
  void wake_one() noexcept;

  std::atomic<bool> held_{false};
  /// A thread may be asleep.
  std::atomic<bool> awaited_{false};
};

}  // namespace keywheel::detail
