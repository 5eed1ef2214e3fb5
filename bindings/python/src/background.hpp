#pragma once

#include <unistd.h>

#include <memory>
#include <utility>

#include "gil.hpp"

namespace keywheel::python {

/// Owns an object that has threads and sockets of its own. Use it with the GIL held.
template <class Object>
class Background {
 public:
  explicit Background(std::shared_ptr<Object> object)
      : object_(std::make_unique<std::shared_ptr<Object>>(std::move(object))) {}
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background() { close(); }

  /// Runs `work(object)` without the GIL. A close meanwhile takes effect when it returns.
  template <class Work>
  auto use(const Work& work) const {
    if (!object_) throw Error(ErrorCode::invalid, "it is closed; make a new one");
    if (getpid() != process_) {
      throw Error(ErrorCode::invalid, "it was made before a fork; make a new one in this process");
    }
    std::shared_ptr<Object> shared = *object_;
    const WithoutGil released;
    const std::shared_ptr<Object> held = std::move(shared);
    return work(*held);
  }

  void close() {
    if (!object_) return;
    if (getpid() != process_) {
      // A forked child has none of the threads that the destructor would wait for.
      [[maybe_unused]] const auto* abandoned = object_.release();
      return;
    }
    auto last = std::move(object_);
    const WithoutGil released;
    last.reset();
  }

 private:
  std::unique_ptr<std::shared_ptr<Object>> object_;
  pid_t process_ = getpid();
};

}  // namespace keywheel::python
