#include <keywheel/detail/shard_lock.hpp>

namespace keywheel::detail {
namespace {

/// A few microseconds: longer than a lookup that misses the cache, shorter than a sleep and a wake.
constexpr int spins = 128;

void relax() noexcept {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

}  // namespace

void ShardLock::wait_and_lock() noexcept {
  for (int spin = 0; spin < spins; ++spin) {
    relax();
    if (state_.load(std::memory_order_relaxed) == open && try_lock()) return;
  }
  // A thread that wakes cannot tell whether others still sleep, so it takes the lock as `awaited`.
  while (state_.exchange(awaited) != open) state_.wait(awaited);
}

void ShardLock::wake_one() noexcept {
  // notify_one may skip the system call if it counts no sleepers. This sequentially consistent
  // write keeps that count from being read before the release of the lock is visible.
  state_.fetch_or(0);
  state_.notify_one();
}

}  // namespace keywheel::detail
