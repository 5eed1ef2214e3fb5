#include <keywheel/detail/shard_lock.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>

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

struct Sleeper {
  const ShardLock* lock;
  Sleeper* next = nullptr;
  std::condition_variable bell{};
};

/// Where the waiters of some locks sleep, in the order that they came.
struct Dormitory {
  /// The link to the first sleeper that passes the test, or else the last link.
  template <class Test>
  Sleeper*& link_to(const Test& test) noexcept {
    Sleeper** link = &first;
    while (*link != nullptr && !test(**link)) link = &(*link)->next;
    return *link;
  }

  std::mutex mutex;
  Sleeper* first = nullptr;
};

Dormitory& dormitory_of(const ShardLock* lock) noexcept {
  static constinit std::array<Dormitory, 61> all;
  return all[reinterpret_cast<std::uintptr_t>(lock) % all.size()];
}

}  // namespace

void ShardLock::wait_and_lock() noexcept {
  for (int spin = 0; spin < spins; ++spin) {
    relax();
    if (!held_.load(std::memory_order_relaxed) && try_lock()) return;
  }
  Dormitory& dormitory = dormitory_of(this);
  std::unique_lock guard(dormitory.mutex);
  Sleeper self{this};
  const auto is_self = [&](const Sleeper& sleeper) { return &sleeper == &self; };
  dormitory.link_to(is_self) = &self;
  using std::chrono::milliseconds;
  for (milliseconds nap(2);; nap = std::min(2 * nap, milliseconds(50))) {
    // It stays set once this thread has the lock, since others may still sleep.
    awaited_ = true;
    if (try_lock()) break;
    self.bell.wait_for(guard, nap);
  }
  dormitory.link_to(is_self) = self.next;
}

void ShardLock::wake_one() noexcept {
  Dormitory& dormitory = dormitory_of(this);
  const std::lock_guard guard(dormitory.mutex);
  awaited_ = false;
  Sleeper* const first = dormitory.link_to([&](const Sleeper& one) { return one.lock == this; });
  if (first != nullptr) first->bell.notify_one();
}

}  // namespace keywheel::detail
