#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "net/network.hpp"

namespace keywheel::detail {

/// Reads a connection as lines and counted runs of bytes, without copying them. What a call returns
/// lasts until the next. Calls throw as the connection's do.
class Stream {
 public:
  explicit Stream(std::unique_ptr<Connection> connection);

  void send(std::string_view bytes) { connection_->send(bytes); }

  /// Without its LF or CRLF. Empty if there is none within `longest` bytes.
  [[nodiscard]] std::optional<std::string_view> line(std::size_t longest);
  /// Memory is taken as the bytes come, so a size that is a lie costs nothing.
  [[nodiscard]] std::string_view bytes(std::size_t size);
  /// Gives back the memory of a long run of bytes now, rather than at the next one.
  void release() noexcept { long_run_.reset(); }

 private:
  struct Unmap {
    std::size_t size;
    void operator()(char* pages) const noexcept;
  };

  /// Receives at least a byte, leaving room for `wanted` unread ones.
  void receive(std::size_t wanted);

  std::unique_ptr<Connection> connection_;
  /// What has come and is not yet read lies from `start_` to `end_`.
  std::unique_ptr<char[]> buffer_;
  std::size_t capacity_ = 0;
  std::size_t start_ = 0;
  std::size_t end_ = 0;
  /// Pages of its own, as an allocator may keep what is freed.
  std::unique_ptr<char, Unmap> long_run_{nullptr, Unmap{0}};
};

}  // namespace keywheel::detail
