#include "sim/loop.hpp"

#include <algorithm>

namespace keywheel::sim {

std::int64_t Loop::unix_time() const noexcept { return 1'700'000'000'000 + (now_ - start) / 1ms; }

void Loop::at(Time time, std::function<void()> event) {
  events_.push_back({std::max(time, now_), ++count_, std::move(event)});
  std::push_heap(events_.begin(), events_.end());
}

bool Loop::step(Time limit) {
  if (events_.empty() || events_.front().time > limit) return false;
  if (count_ > 1'000'000) throw Violation{"progress: the schedule does not end"};
  std::pop_heap(events_.begin(), events_.end());
  const Event event = std::move(events_.back());
  events_.pop_back();
  now_ = event.time;
  event.run();
  return true;
}

void Loop::sleep(Duration time) {
  const Time end = now_ + time;
  while (step(end)) continue;
  now_ = end;
}

void Loop::drain() {
  while (step()) continue;
}

void Loop::print(std::string line) const {
  // A fleet's id is the one thing that the seed does not fix.
  constexpr std::size_t id_digits = 16;
  std::size_t digits = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    digits =
        std::string_view("0123456789abcdef").find(line[i]) != std::string::npos ? digits + 1 : 0;
    if (digits >= id_digits) line.replace(i + 1 - id_digits, id_digits, id_digits, '#');
    if (line[i] < ' ' || line[i] > '~') line[i] = '.';
  }
  fmt::print("{:>9} {}\n", (now_ - start) / 1us, line);
}

}  // namespace keywheel::sim
