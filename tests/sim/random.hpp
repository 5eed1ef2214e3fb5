#pragma once

#include <cstdint>

namespace keywheel::sim {

/// SplitMix64. The standard library's distributions differ between libraries, and seeds must not.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t below(std::uint64_t bound) noexcept {
    std::uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    return (bits ^ (bits >> 31)) % bound;
  }
  /// Never, if `times` is 0.
  bool one_in(std::uint64_t times) noexcept { return times != 0 && below(times) == 0; }

 private:
  std::uint64_t state_;
};

}  // namespace keywheel::sim
