#pragma once

#include "client/topology.hpp"

namespace keywheel::detail {

struct Transferred {
  struct Failure {
    std::string key;
    std::string cause;
  };

  std::uint64_t keys = 0;
  std::uint64_t bytes = 0;
  std::vector<Failure> failures;
};

/// Copies moving keys from `source`, which owned them, to their owners now, except where they are
/// marked. With `mark` it marks them, which a client must do before it uses one.
///
/// Once the source is fenced its copies never change, and a key's true value is the target's if it
/// is marked and that frozen copy if not. So this may be repeated, delayed or abandoned at any
/// point. Throws StaleEpoch or Error, after which the links must be dropped.
[[nodiscard]] Transferred transfer(Links& links, const Topology& topology,
                                   const std::string& source, int database, Words keys, bool mark);

}  // namespace keywheel::detail
