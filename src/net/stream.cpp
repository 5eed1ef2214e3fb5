#include "net/stream.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <new>

namespace keywheel::detail {
namespace {

constexpr std::size_t spare_bytes = 65'536;
constexpr std::size_t most_buffered = std::size_t{1} << 19;

}  // namespace

void Stream::Unmap::operator()(char* pages) const noexcept { ::munmap(pages, size); }

Stream::Stream(std::unique_ptr<Connection> connection)
    : connection_(std::move(connection)),
      buffer_(std::make_unique_for_overwrite<char[]>(2 * spare_bytes)),
      capacity_(2 * spare_bytes) {}

void Stream::receive(std::size_t wanted) {
  const std::size_t unread = end_ - start_;
  if (wanted + spare_bytes > capacity_) {
    const std::size_t capacity = wanted + 2 * spare_bytes;
    auto larger = std::make_unique_for_overwrite<char[]>(capacity);
    std::memcpy(larger.get(), buffer_.get() + start_, unread);
    buffer_ = std::move(larger);
    capacity_ = capacity;
  } else if (start_ > 0) {
    std::memmove(buffer_.get(), buffer_.get() + start_, unread);
  }
  start_ = 0;
  end_ = unread;
  end_ += connection_->receive({buffer_.get() + end_, capacity_ - end_});
}

std::optional<std::string_view> Stream::line(std::size_t longest) {
  release();
  while (true) {
    std::string_view text(buffer_.get() + start_, end_ - start_);
    if (const std::size_t size = text.find('\n'); size != std::string_view::npos) {
      start_ += size + 1;
      text = text.substr(0, size);
      if (text.ends_with('\r')) text.remove_suffix(1);
      return text;
    }
    if (text.size() > longest) return std::nullopt;
    receive(text.size());
  }
}

std::string_view Stream::bytes(std::size_t size) {
  if (size <= std::max(most_buffered, end_ - start_)) {
    while (end_ - start_ < size) receive(size);
    start_ += size;
    return {buffer_.get() + start_ - size, size};
  }
  release();
  void* pages = ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  long_run_ = {static_cast<char*>(pages), Unmap{size}};
  std::size_t have = end_ - start_;
  std::memcpy(pages, buffer_.get() + start_, have);
  start_ = end_;
  while (have < size) have += connection_->receive({long_run_.get() + have, size - have});
  return {long_run_.get(), size};
}

}  // namespace keywheel::detail
