// keywheel_load STORE SEED [--unguarded]
//
// Runs writers until standard input ends, then reads every key back. It prints its counts as a line
// of JSON when the writers start, for each line of input, and at the end. Processes with different
// seeds use different keys.

#include <unistd.h>

#include <csignal>
#include <deque>
#include <iostream>
#include <thread>

#include <fmt/core.h>

#include "writer.hpp"

namespace {

using namespace std::chrono_literals;

/// One writer for each. The last often sleeps through a whole phase.
constexpr std::array lateness{0ms, 100ms, 600ms};
constexpr std::size_t keys_each = 2000;
constexpr unsigned longest_run_seconds = 1800;

void run(const std::string& location, std::uint64_t seed, bool guarded) {
  const auto connect = guarded ? proof::guarded_sender : proof::unguarded_sender;
  proof::Ledger ledger(std::to_string(seed));
  const auto report = [&] { std::cout << ledger.json() << '\n' << std::flush; };

  std::mt19937_64 seeds(seed);
  std::deque<proof::Writer> writers;
  for (const std::chrono::milliseconds late : lateness) {
    proof::Sender send = connect(proof::late_store(location, late, seeds()));
    writers.emplace_back(ledger, std::move(send), fmt::format("{}:{}", seed, writers.size()),
                         keys_each, seeds());
  }
  {
    std::deque<std::jthread> threads;
    for (proof::Writer& writer : writers) {
      threads.emplace_back([&writer](const std::stop_token& stop) {
        while (!stop.stop_requested()) writer.step();
      });
    }
    report();
    for (std::string line; std::getline(std::cin, line);) report();
  }
  const proof::Sender current = connect(keywheel::open_store(location));
  for (proof::Writer& writer : writers) writer.read_back(current);
  ledger.settle_counters(current);
  report();
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const bool guarded = words.size() == 2;
  if (!guarded && (words.size() != 3 || words[2] != "--unguarded")) {
    std::cerr << "usage: keywheel_load STORE SEED [--unguarded]\n";
    return 2;
  }
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  alarm(longest_run_seconds);
  run(words[0], std::stoull(words[1]), guarded);
} catch (const std::exception& error) {
  std::cerr << "keywheel_load: " << error.what() << '\n';
  return 1;
}
