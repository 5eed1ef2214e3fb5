#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <keywheel/cluster.hpp>

#include "io/observations.hpp"

namespace keywheel::cli {

/// A scheme with its options, and how well it explains the observations.
struct Explanation {
  /// Normalized.
  Options options;
  std::string scheme;
  /// The tool hashed the nodes' addresses, not their names.
  bool by_address = false;
  /// The client ignores the weights that it was given.
  bool unweighted = false;
  std::size_t explained = 0;
  /// The same for two explanations that also agree on thousands of keys that were not observed.
  std::size_t answers_digest = 0;

  /// The ring that this makes of the nodes that were given to detect().
  [[nodiscard]] Cluster applied_to(Cluster given) const;
};

struct Refusal {
  std::string scheme;
  std::string reason;
};

struct Detection {
  /// Best first; among equals, the fewest options changed. Of one scheme's options that give the
  /// same answers, only the plainest is listed.
  std::vector<Explanation> ranking;
  /// Schemes that take these nodes or keys under no options.
  std::vector<Refusal> refusals;
};

/// Tries every scheme, or `only_scheme` if it is not empty, on the nodes of `given`. If `given` has
/// settings of its own (`try_given`), they are tried first.
[[nodiscard]] Detection detect(const Cluster& given, bool try_given, const Observations& seen,
                               std::string_view only_scheme);

}  // namespace keywheel::cli
