#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

namespace keywheel::cli {

enum class Stream : std::uint8_t { out = 1, error = 2 };

/// Buffered writes to a standard stream. What is not flushed is dropped. A failed write throws
/// Error, except that once the reader of a pipe has gone, output is discarded and closed() is true.
class Output {
 public:
  explicit Output(Stream stream);

  void write(std::string_view text) {
    if (!text.empty()) {
      char* const start = reserve(text.size());
      std::memcpy(start, text.data(), text.size());
      commit(start + text.size());
    }
  }

  /// Room for `bytes`, to be filled in place. Pass the end of what was written to commit().
  [[nodiscard]] char* reserve(std::size_t bytes) {
    if (bytes > buffer_.size() - used_) {
      make_room(bytes);
    }
    return buffer_.data() + used_;
  }
  void commit(const char* end) { used_ = static_cast<std::size_t>(end - buffer_.data()); }

  void flush();

  /// A command that streams should stop when this turns true.
  [[nodiscard]] bool closed() const { return closed_; }
  [[nodiscard]] bool is_terminal() const;

 private:
  void make_room(std::size_t bytes);

  Stream stream_;
  std::vector<char> buffer_;
  std::size_t used_ = 0;
  bool closed_ = false;
};

/// Writes at once. A failure is ignored, since there is nowhere left to report it.
void write_to_stderr(std::string_view text);
/// Prints `keywheel: MESSAGE` on standard error. A message may repeat a path or a server's words,
/// so control characters other than newlines are escaped.
void complain(std::string_view message);

}  // namespace keywheel::cli
