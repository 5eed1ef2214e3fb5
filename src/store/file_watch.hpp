#pragma once

#include <filesystem>
#include <stop_token>
#include <tuple>

#include "formats/descriptor.hpp"

namespace keywheel::detail {

/// Waits for a file to change: by a rename, a save in place, or a swapped symbolic link.
///
/// inotify on the folders of the path and of its target gives prompt notice. A look at the file
/// once a second catches what that cannot, such as a link further up, or a write from another
/// machine.
class FileWatch {
 public:
  /// Changes count from now.
  explicit FileWatch(std::filesystem::path path);

  /// Returns true when the file may have changed, and false once stopped. With `retry`, it returns
  /// within a second in any case.
  [[nodiscard]] bool wait(const std::stop_token& stop, bool retry);

 private:
  /// Device, inode, size, and the time of the last change; all 0 for a missing file.
  using Identity =
      std::tuple<std::uint64_t, std::uint64_t, std::int64_t, std::int64_t, std::int64_t>;

  /// Watches where the path leads now, and says what is there.
  Identity look();
  /// Empties the queue of events. Returns whether one was a save of the target.
  [[nodiscard]] bool was_saved() const;

  std::filesystem::path path_;
  std::filesystem::path target_;
  Descriptor events_;
  Descriptor wake_;
  Identity seen_;
};

}  // namespace keywheel::detail
