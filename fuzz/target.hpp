#pragma once

#include <cstdlib>
#include <string_view>

#include <keywheel/error.hpp>
#include <keywheel/ring_file.hpp>

#include "args/command.hpp"

namespace keywheel::fuzz {

/// Each target defines this. Any exception that leaves it is a finding.
void run(std::string_view input);

inline void require(bool holds) {
  if (!holds) std::abort();
}

/// Calls `parse`, which may throw Error or UsageError with a message, and nothing else.
template <typename Parse>
void may_refuse(const Parse& parse) {
  try {
    static_cast<void>(parse());
  } catch (const Error& error) {
    require(*error.what() != '\0');
  } catch (const cli::UsageError& error) {
    require(*error.what() != '\0');
  }
}

/// Whatever `parse` accepts must come back the same from a ring file.
template <typename Parse>
void check_cluster(const Parse& parse) {
  Cluster cluster;
  may_refuse([&] { cluster = parse(); });
  if (!cluster.nodes.empty()) {
    const std::string text = format_cluster(cluster);
    require(format_cluster(parse_cluster(text)) == text);
  }
}

}  // namespace keywheel::fuzz
