#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "client/change.hpp"
#include "client/resp.hpp"
#include "move/run.hpp"

namespace keywheel::detail {

/// Those of a target's `keys` that it does not own yet, and would serve after the change. Reports
/// its strays to `run`, unless it is also a source.
[[nodiscard]] inline std::vector<std::string_view> dormant_keys(Run& run, const Change& change,
                                                                const std::string& server,
                                                                bool is_source, int database,
                                                                Words keys) {
  std::vector<std::string_view> dormant;
  for (const std::string_view key : keys) {
    const Change::Role role = change.role(server, key);
    if (role == Change::Role::arrives) dormant.push_back(key);
    if (role == Change::Role::stray && !is_source) run.stray({server, database, std::string(key)});
  }
  return dormant;
}

}  // namespace keywheel::detail
