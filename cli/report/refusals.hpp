#pragma once

#include <string>

#include <keywheel/publish.hpp>

#include "args/command.hpp"

namespace keywheel::cli {

inline constexpr Option force_option{
    "--force", "",
    "Publish even a ring with no usable node, or one that moves far more than it must"};

/// The library's message, and then the flags or commands that lead on.
[[nodiscard]] std::string with_advice(const PublishRefused& refusal);

}  // namespace keywheel::cli
