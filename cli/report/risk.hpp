#pragma once

#include <keywheel/plan.hpp>

#include "args/command.hpp"

namespace keywheel::cli {

inline constexpr Option force_option{
    "--force", "",
    "Publish even a ring with no usable node, or one that moves far more than it must"};

/// Throws Error, unless force_option was given, if the plan leaves no usable node, or moves over 5%
/// of keys to another server and more than twice the least possible.
void refuse_risky(const Arguments& args, const Plan& plan);

}  // namespace keywheel::cli
