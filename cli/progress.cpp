#include "progress.hpp"

#include <unistd.h>

#include <fmt/core.h>

#include "figures.hpp"
#include "output.hpp"

namespace keywheel::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds interval{200};
// Fewer keys than this are slow only because someone is typing them.
constexpr std::uint64_t many_keys = 100'000;
constexpr int bar_columns = 30;
constexpr std::string_view erase_line = "\r\x1b[K";

}  // namespace

Progress::Progress()
    : on_terminal_(::isatty(STDERR_FILENO) != 0), next_draw_(Clock::now() + interval) {}

Progress::~Progress() {
  if (drawn_) {
    write_to_stderr(erase_line);
  }
}

void Progress::update(std::uint64_t keys, std::uint64_t done, std::uint64_t total) {
  if (!on_terminal_ || keys < many_keys || Clock::now() < next_draw_) {
    return;
  }
  std::string text{erase_line};
  if (total > 0 && done <= total) {
    const double fraction = static_cast<double>(done) / static_cast<double>(total);
    text +=
        fmt::format("[{:<{}}] {:3.0f}%  ", bar(fraction, bar_columns), bar_columns, fraction * 100);
  }
  write_to_stderr(text + count_of(keys, "key"));
  drawn_ = true;
  next_draw_ = Clock::now() + interval;
}

}  // namespace keywheel::cli
