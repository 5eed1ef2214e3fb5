#include "store/file_watch.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include <array>
#include <cstring>

namespace keywheel::detail {

// Linux allows a user only 128 inotify instances by default. Without one, the looks still work.
FileWatch::FileWatch(std::filesystem::path path)
    : path_(std::move(path)),
      events_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)),
      wake_(::eventfd(0, EFD_CLOEXEC)),
      seen_(look()) {}

FileWatch::Identity FileWatch::look() {
  std::error_code missing;
  target_ = std::filesystem::weakly_canonical(path_, missing);
  for (const std::filesystem::path& file : {path_, target_}) {
    ::inotify_add_watch(events_.get(), file.parent_path().c_str(),
                        IN_CLOSE_WRITE | IN_MOVED_TO | IN_DELETE);
  }
  struct stat status{};
  if (::stat(path_.c_str(), &status) != 0) return {};
  return {status.st_dev, status.st_ino, status.st_size, status.st_ctim.tv_sec,
          status.st_ctim.tv_nsec};
}

bool FileWatch::was_saved() const {
  bool saved = false;
  std::array<char, 4096> buffer{};
  for (ssize_t size = 0; (size = ::read(events_.get(), buffer.data(), buffer.size())) > 0;) {
    for (const char* at = buffer.data(); at < buffer.data() + size;) {
      inotify_event event{};
      std::memcpy(&event, at, sizeof event);
      at += sizeof event;
      saved = saved || (event.len > 0 && target_.filename() == at);
      at += event.len;
    }
  }
  return saved;
}

bool FileWatch::wait(const std::stop_token& stop, bool retry) {
  const std::stop_callback on_stop(stop, [&] { ::eventfd_write(wake_.get(), 1); });
  constexpr int look_every_ms = 1000;
  while (!stop.stop_requested()) {
    std::array<pollfd, 2> sources{{{events_.get(), POLLIN, 0}, {wake_.get(), POLLIN, 0}}};
    ::poll(sources.data(), sources.size(), look_every_ms);
    // Two saves within one tick of the file system's clock can look alike.
    const bool saved = was_saved();
    const Identity before = std::exchange(seen_, look());
    if (retry || saved || before != seen_) return !stop.stop_requested();
  }
  return false;
}

}  // namespace keywheel::detail
