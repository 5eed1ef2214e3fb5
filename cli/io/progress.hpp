#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace keywheel::cli {

/// A progress bar on standard error. It appears only on a terminal, and only once the job has
/// proved long; it is erased when the object goes.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// `done` of `total`, in any unit. With a total of 0, only the keys are shown.
  void update(std::uint64_t keys, std::uint64_t done, std::uint64_t total);
  /// For a job of named steps, counted in keys. Also shows the rate and the time left.
  void update_step(std::string_view step, std::uint64_t done, std::uint64_t total);

 private:
  [[nodiscard]] bool is_due() const;
  void draw(std::uint64_t done, std::uint64_t total, const std::string& caption);

  std::string step_;
  std::chrono::steady_clock::time_point step_began_;
  bool on_terminal_;
  bool drawn_ = false;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace keywheel::cli
