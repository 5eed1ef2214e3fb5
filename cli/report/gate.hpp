#pragma once

#include <string>

#include <keywheel/plan.hpp>

namespace keywheel::cli {

/// A plan, judged by `--max-moved`: neither keys nor copies may change server beyond the limit.
struct Gate {
  /// `limit` is a fraction.
  Gate(const Plan& plan, double limit);

  bool passed;
  /// The figure and the limit, without a full stop.
  std::string finding;
};

}  // namespace keywheel::cli
