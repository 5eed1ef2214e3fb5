#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <span>
#include <system_error>

namespace keywheel::test {

/// Memory between two pages that fault when touched. Unlike a sanitizer's red zones, they also
/// catch the gathers and masked loads of the Release build.
class GuardedMemory {
 public:
  explicit GuardedMemory(std::size_t at_least)
      : page_(static_cast<std::size_t>(sysconf(_SC_PAGESIZE))),
        size_((at_least / page_ + 1) * page_),
        mapping_(mmap(nullptr, size_ + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (mapping_ == MAP_FAILED || mprotect(begin(), size_, PROT_READ | PROT_WRITE) != 0) {
      throw std::system_error(errno, std::generic_category(), "guard pages");
    }
  }
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory() { munmap(mapping_, size_ + 2 * page_); }

  /// All of it, from guard to guard.
  template <class T>
  [[nodiscard]] std::span<T> as() const {
    return {static_cast<T*>(begin()), size_ / sizeof(T)};
  }

 private:
  [[nodiscard]] void* begin() const { return static_cast<char*>(mapping_) + page_; }

  std::size_t page_;
  std::size_t size_;
  void* mapping_;
};

}  // namespace keywheel::test
