#pragma once

#include <chrono>
#include <csignal>

namespace keywheel::cli {

/// Holds SIGINT and SIGTERM back, so that a command can end in good order. Make it before any
/// thread starts, since threads inherit that.
class StopSignals {
 public:
  StopSignals() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGINT);
    sigaddset(&signals_, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  }

  /// Whether one came within the time.
  [[nodiscard]] bool wait_for(std::chrono::milliseconds time) const {
    const timespec limit{time.count() / 1000, time.count() % 1000 * 1'000'000};
    return sigtimedwait(&signals_, nullptr, &limit) > 0;
  }

 private:
  sigset_t signals_{};
};

}  // namespace keywheel::cli
