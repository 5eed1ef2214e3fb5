#pragma once

#include "sim/world.hpp"

namespace keywheel::sim {

/// How much of each thing the schedules have had.
struct Totals {
  std::uint64_t real = 0;
  std::uint64_t thin = 0;
  std::uint64_t commands = 0;
  std::uint64_t pipelines = 0;
  std::uint64_t migrations = 0;
  std::uint64_t reverts = 0;
  std::uint64_t kills = 0;
  std::uint64_t failovers = 0;
};

/// Guards a fleet and migrates it while clients work and things go wrong, all as the seed has it.
/// Throws Violation if a check fails.
void run_schedule(Shared& shared, std::uint64_t seed, Totals& totals);

}  // namespace keywheel::sim
