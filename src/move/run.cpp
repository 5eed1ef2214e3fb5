#include "move/run.hpp"

#include <algorithm>
#include <atomic>
#include <thread>

#include "move/findings.hpp"

namespace keywheel::detail {
namespace {

struct Stopped {};

void keep_example(std::vector<KeyProblem>& examples, KeyProblem problem) {
  if (examples.size() < MigrationSummary::most_examples) examples.push_back(std::move(problem));
}

/// A run that fails has no summary, so its message must tell what it discarded.
std::string with_discards(const std::string& message, std::uint64_t keys) {
  if (keys == 0) return message;
  return message + "\nBefore that, it discarded up to " + counted(keys);
}

}  // namespace

MigrationSummary Run::of(const MigrationOptions& options, const std::function<void(Run&)>& job) {
  const Clock::time_point start = Clock::now();
  Run run(options);
  try {
    job(run);
    run.summary_.complete = !run.any_failed();
  } catch (const Stopped&) {
    run.note("Stopped. Run the same command again to carry on.");
  } catch (const Refusal& refusal) {
    throw Refusal(refusal.code(), with_discards(refusal.what(), run.summary_.discarded),
                  refusal.ways());
  } catch (const Error& error) {
    if (run.summary_.discarded == 0) throw;
    throw Error(error.code(), with_discards(error.what(), run.summary_.discarded));
  }
  run.summary_.seconds = std::chrono::duration<double>(Clock::now() - start).count();
  return std::move(run.summary_);
}

void Run::end_if_stopped() const {
  if (options_.stop.stop_requested() || abandoned_.stop_requested()) throw Stopped{};
}

void Run::begin(std::string_view step, std::uint64_t total_keys) {
  {
    const std::lock_guard lock(mutex_);
    progress_ = {step, 0, total_keys};
  }
  looked_at(0);
}

void Run::looked_at(std::uint64_t keys) {
  end_if_stopped();
  const std::lock_guard lock(mutex_);
  progress_.done += keys;
  if (options_.on_progress) options_.on_progress(progress_);
}

void Run::pace(std::uint64_t keys) {
  end_if_stopped();
  if (options_.rate <= 0) return;
  std::unique_lock lock(mutex_);
  const std::chrono::duration<double> share(static_cast<double>(keys) / options_.rate);
  const Clock::time_point turn = std::max(next_turn_, Clock::now());
  next_turn_ = turn + std::chrono::duration_cast<Clock::duration>(share);
  lock.unlock();
  while (Clock::now() < turn) {
    std::this_thread::sleep_until(std::min(turn, Clock::now() + std::chrono::milliseconds(50)));
    end_if_stopped();
  }
}

void Run::paced(std::span<Entry> entries, const std::function<void(std::span<Entry>)>& work) {
  constexpr double most_keys = 600;
  constexpr double batches_a_second = 20;
  const auto batch_keys = static_cast<std::size_t>(
      options_.rate <= 0 ? most_keys
                         : std::clamp(options_.rate / batches_a_second, 1.0, most_keys));
  while (!entries.empty()) {
    const std::size_t batches = (entries.size() + batch_keys - 1) / batch_keys;
    const std::span<Entry> batch = entries.first((entries.size() + batches - 1) / batches);
    pace(batch.size());
    work(batch);
    looked_at(batch.size());
    entries = entries.subspan(batch.size());
  }
}

void Run::deleted(std::uint64_t keys) {
  const std::lock_guard lock(mutex_);
  summary_.deleted += keys;
}

void Run::discarded(std::uint64_t keys) {
  const std::lock_guard lock(mutex_);
  summary_.discarded += keys;
}

void Run::dropped(KeyProblem problem) {
  const std::lock_guard lock(mutex_);
  ++summary_.dropped;
  keep_example(summary_.dropped_examples, std::move(problem));
}

void Run::copied(std::uint64_t keys, std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  summary_.copied += keys;
  summary_.copied_bytes += bytes;
}

void Run::failed(KeyProblem problem) {
  const std::lock_guard lock(mutex_);
  ++summary_.failed;
  keep_example(summary_.failed_examples, std::move(problem));
}

void Run::stray(KeyProblem problem) {
  const std::lock_guard lock(mutex_);
  ++summary_.strays;
  keep_example(summary_.stray_examples, std::move(problem));
}

void Run::note(std::string sentence) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(summary_.notes, sentence) == 0)
    summary_.notes.push_back(std::move(sentence));
}

bool Run::any_failed() const {
  const std::lock_guard lock(mutex_);
  return summary_.failed > 0;
}

void Run::for_each(const std::vector<std::string>& servers,
                   const std::function<void(const std::string&)>& work) {
  for_each(servers.size(), [&](std::size_t i) { work(servers[i]); });
}

void Run::for_each(std::size_t count, const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next{0};
  std::exception_ptr first_failure;
  const auto take_turns = [&] {
    try {
      for (std::size_t i = next++; i < count; i = next++) {
        end_if_stopped();
        work(i);
      }
    } catch (...) {
      if (abandoned_.request_stop()) first_failure = std::current_exception();
    }
  };
  if (options_.threads <= 1) {
    take_turns();
  } else {
    std::vector<std::jthread> threads(std::min<std::size_t>(count, options_.threads));
    for (std::jthread& thread : threads) thread = std::jthread(take_turns);
  }
  abandoned_ = {};
  if (first_failure) std::rethrow_exception(first_failure);
}

}  // namespace keywheel::detail
