#pragma once

#include <optional>
#include <string>

#include <keywheel/plan.hpp>

#include "args/command.hpp"
#include "report/gate.hpp"

namespace keywheel::cli {

inline constexpr Option html_option{"--html", "FILE",
                                    "Also write the report as one self-contained page"};

/// The FILE of html_option, or nothing. Throws UsageError if it is one of the command's `inputs`.
[[nodiscard]] std::optional<std::string> html_file(const Arguments& args,
                                                   std::initializer_list<std::string_view> inputs);

[[nodiscard]] std::string stats_page(const Placement& placement, const Stats& stats);
[[nodiscard]] std::string plan_page(const Placement& before, const Placement& after,
                                    const Plan& plan, const std::optional<Gate>& gate);

}  // namespace keywheel::cli
