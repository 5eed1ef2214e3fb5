#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "args/command.hpp"
#include "formats/descriptor.hpp"
#include "io/progress.hpp"

namespace keywheel::cli {

inline constexpr Option keys_option{"--keys", "FILE",
                                    "Use the keys in FILE, one a line; - is standard input"};
inline constexpr Option nul_option{"-0", "", "Keys end with NUL, not newline, and are taken as is"};

inline constexpr std::size_t max_key_bytes = std::size_t{8} << 20;

/// The keys of one read. They stay valid until the next.
struct KeyBatch {
  /// This many bytes past the end of `text` may be read, which allows copies of a fixed size.
  static constexpr std::size_t slack = 64;

  std::span<const std::string_view> keys;
  /// The stretch of input that holds the keys and their separators.
  std::string_view text;
};

/// Streams a key file in bounded memory. In a file of lines, CRLF ends a line too, and a UTF-8
/// byte-order mark is dropped from the start of any. Throws Error, naming the file.
class KeyReader {
 public:
  struct Settings {
    bool skip_blank_lines = false;
    bool show_progress = true;
  };

  /// Reads what keys_option and nul_option say; standard input by default.
  KeyReader(const Arguments& args, Settings settings);

  /// Waits only until it has one whole key, so a caller can answer each as it comes.
  /// No keys means the end of the input.
  [[nodiscard]] KeyBatch next();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] char separator() const { return separator_; }

 private:
  std::size_t fill();
  KeyBatch split(std::size_t fresh, std::size_t count);
  bool tidy(std::span<std::string_view> lines);
  void check_start(std::string_view text) const;
  void check_only_line(std::string_view text) const;
  void check_ends(std::string_view key, std::uint64_t line);
  void check_length(std::size_t bytes) const;

  std::string name_ = "standard input";
  detail::Descriptor file_;
  int fd_ = 0;
  char separator_;
  bool skip_blank_lines_;
  std::optional<Progress> progress_;

  // buffer_[begin_, end_) is the start of a key whose separator has not come yet.
  std::unique_ptr<char[]> buffer_;
  bool fits_longest_line_ = false;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::vector<std::uint32_t> separators_;
  std::vector<std::string_view> keys_;

  std::uint64_t lines_ = 0;
  std::uint64_t bytes_read_ = 0;
  std::uint64_t file_bytes_ = 0;
  bool finished_ = false;
  bool warned_of_ending_ = false;
};

}  // namespace keywheel::cli
