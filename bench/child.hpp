#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace bench {

/// A program that runs until this object goes. Its errors are discarded.
class Child {
 public:
  explicit Child(std::vector<std::string> command);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  /// Reads its output until `text` has come.
  void await(const std::string& text);

 private:
  pid_t pid_ = 0;
  int output_ = -1;
  std::string unread_;
};

/// A port of 127.0.0.1 that was free just now.
[[nodiscard]] int free_port();

}  // namespace bench
