#pragma once

#include <keywheel/error.hpp>

namespace keywheel::detail {

/// Records, while it lives, that this thread is inside a callback of one map. A thread's scopes
/// form a list on its stack, so a call that comes back by way of another map is caught too.
class CallbackScope {
 public:
  explicit CallbackScope(const void* map) noexcept : map_(map), outer_(innermost) {
    innermost = this;
  }
  CallbackScope(const CallbackScope&) = delete;
  CallbackScope& operator=(const CallbackScope&) = delete;
  ~CallbackScope() { innermost = outer_; }

  /// Throws Error if this thread is inside a callback of `map`.
  static void refuse_reentry(const void* map) {
    if (innermost != nullptr) [[unlikely]]
      search(map);
  }

 private:
  [[gnu::noinline]] static void search(const void* map) {
    for (const CallbackScope* scope = innermost; scope != nullptr; scope = scope->outer_) {
      if (scope->map_ != map) continue;
      throw Error(ErrorCode::invalid,
                  "a ShardedMap was called from inside one of its own callbacks, which could "
                  "deadlock: make the call after the callback has returned");
    }
  }

  static inline thread_local const CallbackScope* innermost = nullptr;

  const void* map_;
  const CallbackScope* outer_;
};

}  // namespace keywheel::detail
