#pragma once

#include <string>

#include <keywheel/plan.hpp>
#include <keywheel/stats.hpp>

namespace keywheel {

// Reports as one JSON object on one line, with the field names of the structs. Nodes appear by
// name, and no_node as null. This is what `keywheel stats --json` and `keywheel plan --json` print.

[[nodiscard]] std::string to_json(const Stats& stats);
[[nodiscard]] std::string to_json(const Plan& plan);

}  // namespace keywheel
