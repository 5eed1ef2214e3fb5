#pragma once

#include <unistd.h>

#include <functional>
#include <memory>
#include <utility>

#include "gil.hpp"

namespace keywheel::python {

/// Arranges for each BackgroundBase to be ended once the interpreter has finished, and before the
/// libraries that its threads use are torn down. Until then, exit handlers and daemon threads can
/// go on using it.
void end_background_at_exit();
/// Whether that has begun. A wait should then be given up, as no one is left to take its result.
[[nodiscard]] bool is_exiting() noexcept;

/// Makes the process's exit wait for it.
class Working {
 public:
  Working() noexcept;
  Working(const Working&) = delete;
  Working& operator=(const Working&) = delete;
  ~Working();
  /// Ends it early.
  void end() noexcept;

 private:
  bool has_ended_ = false;
};

/// As without_gil, for work that must not be running while the process exits.
template <class Work>
auto before_exit(const Work& work) {
  // It begins with the GIL held, so that an exit cannot miss it; and ends before the GIL is taken
  // again, which at exit never happens.
  Working working;
  const WithoutGil released;
  const std::unique_ptr<Working, decltype([](Working* it) { it->end(); })> ending(&working);
  return work();
}

/// Owns an object that has threads and sockets of its own. Use it with the GIL held.
class BackgroundBase {
 public:
  BackgroundBase(const BackgroundBase&) = delete;
  BackgroundBase& operator=(const BackgroundBase&) = delete;

  /// Calls in flight keep the object until they return.
  void close();
  /// Gives the object up, and is closed. Null if the object was another process's.
  [[nodiscard]] std::shared_ptr<void> release();

 protected:
  /// It is called without the GIL.
  using Make = std::function<std::shared_ptr<void>()>;

  BackgroundBase(std::shared_ptr<void> object, Make make_after_fork);
  ~BackgroundBase();

  /// This process's object, which in a forked child is made first. Throws Error.
  [[nodiscard]] std::shared_ptr<void> own();

 private:
  void abandon_if_inherited();

  std::shared_ptr<void> object_;
  Make make_after_fork_;
  bool is_closed_ = false;
  pid_t process_ = getpid();
};

template <class Object>
class Background : public BackgroundBase {
 public:
  Background(std::shared_ptr<Object> object, Make make_after_fork)
      : BackgroundBase(std::move(object), std::move(make_after_fork)) {}

  /// Runs `work(object)` without the GIL.
  template <class Work>
  auto use(const Work& work) {
    std::shared_ptr<void> shared = own();
    return before_exit([&] {
      const std::shared_ptr<void> held = std::move(shared);
      return work(*static_cast<Object*>(held.get()));
    });
  }
};

}  // namespace keywheel::python
