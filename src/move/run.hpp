#pragma once

#include <chrono>
#include <mutex>

#include <keywheel/migration.hpp>

#include "move/key_list.hpp"

namespace keywheel::detail {

/// One run of a migration: its counts, its progress, its pace and its stop. Any thread may call it.
class Run {
 public:
  /// Calls `job`, and sums it up. If it is stopped, or any key failed, the summary is not complete.
  static MigrationSummary of(const MigrationOptions& options, const std::function<void(Run&)>& job);

  [[nodiscard]] const MigrationOptions& options() const noexcept { return options_; }

  /// `step` must be a literal.
  void begin(std::string_view step, std::uint64_t total_keys);
  /// Counts progress. Ends the job, by an exception that `of` catches, if it is to stop.
  void looked_at(std::uint64_t keys);

  /// Gives the entries to `work` a batch at a time, at the rate.
  void paced(std::span<Entry> entries, const std::function<void(std::span<Entry>)>& work);

  void copied(std::uint64_t keys, std::uint64_t bytes);
  void deleted(std::uint64_t keys);
  /// Of those deleted, ones that had no successor. Call it before deleting them, so that a run that
  /// fails part of the way still counts them.
  void discarded(std::uint64_t keys);
  void dropped(KeyProblem problem);
  void failed(KeyProblem problem);
  void stray(KeyProblem problem);
  /// A repeated one is left out.
  void note(std::string sentence);
  [[nodiscard]] bool any_failed() const;

  /// Calls `work` for each server, or each number below `count`, on several threads. The first
  /// exception ends the others' work too, and is thrown again.
  void for_each(const std::vector<std::string>& servers,
                const std::function<void(const std::string&)>& work);
  void for_each(std::size_t count, const std::function<void(std::size_t)>& work);

 private:
  using Clock = std::chrono::steady_clock;

  explicit Run(const MigrationOptions& options) : options_(options) {}
  void end_if_stopped() const;
  /// Waits until the rate allows this many more keys to be copied or deleted.
  void pace(std::uint64_t keys);

  const MigrationOptions& options_;
  std::stop_source abandoned_;
  /// Guards the rest.
  mutable std::mutex mutex_;
  MigrationSummary summary_;
  MigrationProgress progress_;
  Clock::time_point next_turn_;
};

}  // namespace keywheel::detail
