#pragma once

#include <cstdint>
#include <cstdio>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

namespace keywheel::detail {

/// A list of keys in a temporary file that has no name, so that memory does not grow with it.
/// Calls throw Error.
class KeySpool {
 public:
  KeySpool();

  void add(int database, std::string_view key);
  [[nodiscard]] std::uint64_t size() const noexcept { return size_; }
  /// Visits the keys in order, up to `most` of one database at a time. Nothing may be added
  /// afterwards.
  void for_each(std::size_t most,
                const std::function<void(int database, std::span<const std::string_view>)>& visit);

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::uint64_t size_ = 0;
};

}  // namespace keywheel::detail
