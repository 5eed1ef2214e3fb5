#pragma once

#include <string_view>

#include <nlohmann/json.hpp>

namespace keywheel::detail {

/// Parses the JSON of a ring file. Before it builds anything, it refuses bad syntax, a repeated
/// field, and more nesting, nodes or points than the limits allow. Throws Error, whose message
/// repeats no value from `text`, in case that is a secret.
[[nodiscard]] nlohmann::json parse_ring_json(std::string_view text);

}  // namespace keywheel::detail
