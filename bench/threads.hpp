#pragma once

#include <cstddef>
#include <thread>
#include <vector>

namespace bench {

/// Runs `work(i)` on `count` threads, and waits for them.
template <class Work>
void on_threads(std::size_t count, const Work& work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (std::size_t i = 0; i < count; ++i) threads.emplace_back([&work, i] { work(i); });
}

}  // namespace bench
