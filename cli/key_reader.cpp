#include "key_reader.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include <fmt/core.h>

#include "byte_scan.hpp"
#include "formats/encoding.hpp"
#include "output.hpp"

namespace keywheel::cli {
namespace {

// Small enough that a read, its keys and their answers all stay in the cache.
constexpr std::size_t read_bytes = std::size_t{64} << 10;
// A byte-order mark and a carriage return are in a line, and not in its key.
constexpr std::size_t max_line_bytes = max_key_bytes + detail::utf8_mark.size() + 1;
constexpr std::size_t buffer_bytes =
    max_line_bytes + read_bytes + std::max(scan_slack, KeyBatch::slack);

}  // namespace

KeyReader::KeyReader(const Arguments& args, Settings settings)
    : separator_(args.has("-0") ? '\0' : '\n'),
      skip_blank_lines_(settings.skip_blank_lines && !args.has("-0")),
      buffer_(new char[buffer_bytes]),
      separators_(read_bytes + scan_slack) {
  if (args.has("--keys") && args.value("--keys") != "-") {
    name_ = args.value("--keys");
    file_ = detail::Descriptor{::open(name_.c_str(), O_RDONLY | O_CLOEXEC)};
    fd_ = file_.get();
  }
  struct stat status{};
  if (fd_ < 0 || ::fstat(fd_, &status) != 0) {
    detail::throw_errno(name_, "read");
  }
  file_bytes_ = static_cast<std::uint64_t>(status.st_size);
  if (settings.show_progress) {
    progress_.emplace();
  }
}

KeyBatch KeyReader::next() {
  while (!finished_) {
    const std::size_t fresh = fill();
    const std::size_t count =
        find_all({buffer_.get() + fresh, end_ - fresh}, separator_, separators_.data());
    if (count == 0) {
      if (end_ > max_line_bytes) {
        check_length(end_);
      }
    } else if (const KeyBatch batch = split(fresh, count); !batch.keys.empty()) {
      if (progress_) {
        progress_->update(lines_, bytes_read_, file_bytes_);
      }
      return batch;
    }
  }
  return {};
}

// Reads once, after the unfinished key, and returns where the new bytes begin.
std::size_t KeyReader::fill() {
  char* const data = buffer_.get();
  if (begin_ > 0) {
    end_ -= begin_;
    std::memmove(data, data + std::exchange(begin_, 0), end_);
  }
  const std::size_t fresh = end_;
  const auto got = detail::uninterrupted([&] { return ::read(fd_, data + fresh, read_bytes); });
  if (got < 0) {
    detail::throw_errno(name_, "read");
  }
  end_ += static_cast<std::size_t>(got);
  bytes_read_ += static_cast<std::size_t>(got);
  finished_ = got == 0;
  if (finished_ && end_ > 0) {
    const std::string_view rest{data, end_};
    const bool only_line = lines_ == 0 && separator_ == '\n';
    if (only_line) {
      check_start(rest);
      check_only_line(rest);
    }
    if (!only_line || rest != detail::utf8_mark) {
      data[end_++] = separator_;
    }
  }
  return fresh;
}

KeyBatch KeyReader::split(std::size_t fresh, std::size_t count) {
  const char* const data = buffer_.get();
  const std::string_view text{data, fresh + separators_[count - 1] + 1};
  const bool lines = separator_ == '\n';
  const char* start = data;
  if (lines && lines_ == 0) {
    check_start({data, end_});
    start += text.starts_with(detail::utf8_mark) ? detail::utf8_mark.size() : 0;
  }

  keys_.resize(std::max(keys_.size(), count));
  std::span<std::string_view> keys{keys_.data(), count};
  const std::uint32_t* separator = separators_.data();
  bool any_blank = false;
  for (std::string_view& key : keys) {
    const char* const end = data + fresh + *separator++;
    key = {start, end};
    any_blank |= start == end;
    start = end + 1;
  }
  if (lines && text.find('\r') != std::string_view::npos) {
    for (std::string_view& key : keys) {
      key.remove_suffix(key.ends_with('\r') ? 1 : 0);
      any_blank |= key.empty();
    }
  }
  if (lines && !warned_of_spaces_ && text.find(' ') != std::string_view::npos) {
    warn_of_spaces(keys);
  }
  // Only the first key can be longer than one read.
  check_length(keys.front().size());
  if (any_blank && skip_blank_lines_) {
    keys = {keys.begin(), std::remove(keys.begin(), keys.end(), std::string_view{})};
  }
  begin_ = text.size();
  lines_ += count;
  return {keys, text};
}

void KeyReader::check_start(std::string_view text) const {
  if (detail::is_utf16(text)) {
    throw Error(ErrorCode::invalid,
                name_ + ": the keys are UTF-16; save them as UTF-8, or use -0 for binary keys");
  }
}

// An input without any newline may be many keys that are separated some other way.
void KeyReader::check_only_line(std::string_view text) const {
  if (text.ends_with('\0')) {
    throw Error(ErrorCode::invalid, name_ + ": the keys end with NUL, not newline; add -0");
  }
  if (text.find('\r') < text.size() - 1) {
    throw Error(ErrorCode::invalid,
                name_ + ": the lines end with a carriage return alone; save them with LF or CRLF");
  }
}

// A trailing space cannot be seen, and gives the key another owner.
void KeyReader::warn_of_spaces(std::span<const std::string_view> keys) {
  const auto found = std::find_if(keys.begin(), keys.end(),
                                  [](std::string_view key) { return key.ends_with(' '); });
  if (found != keys.end()) {
    warned_of_spaces_ = true;
    complain(fmt::format("warning: {}: line {} ends with a space; spaces are part of a key", name_,
                         lines_ + (found - keys.begin()) + 1));
  }
}

void KeyReader::check_length(std::size_t bytes) const {
  if (bytes > max_key_bytes) {
    throw Error(
        ErrorCode::limit,
        fmt::format("{}: line {}: the key is longer than the limit of {} MiB; keys end with "
                    "a newline, or with NUL under -0",
                    name_, lines_ + 1, max_key_bytes >> 20));
  }
}

}  // namespace keywheel::cli
