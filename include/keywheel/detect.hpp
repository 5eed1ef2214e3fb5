#pragma once

// Finding the scheme and options that another tool uses, from where it put some keys.

#include <cstddef>
#include <string>
#include <vector>

#include <keywheel/cluster.hpp>

namespace keywheel {

/// Keys, and the node that each was seen on.
struct Observations {
  std::vector<std::string> keys{};
  /// For each key, a position in the cluster's nodes, or no_node.
  std::vector<NodeId> owners{};
};

/// A scheme with its options, and how well it explains the observations.
struct Explanation {
  /// Normalized.
  Options options;
  std::string scheme;
  /// The tool hashed the nodes' addresses, not their names.
  bool by_address = false;
  /// The client ignores the weights that it was given.
  bool unweighted = false;
  /// How many of the keys it puts where they were seen.
  std::size_t explained = 0;
  /// The same for two explanations that also agree on thousands of keys that were not observed.
  std::size_t answers_digest = 0;

  /// The ring that this makes of the nodes that were given to detect().
  [[nodiscard]] Cluster applied_to(Cluster given) const;
};

struct SkippedScheme {
  std::string scheme;
  std::string reason;
};

struct Detection {
  /// Best first; among equals, the fewest options changed. Of one scheme's options that give the
  /// same answers, only the plainest is listed.
  std::vector<Explanation> ranking;
  /// Schemes that take these nodes or keys under no options.
  std::vector<SkippedScheme> refusals;
};

struct DetectOptions {
  /// Tries this scheme alone; empty for all of them.
  std::string scheme{};
  /// The cluster's own scheme and options are a likely answer, so they come first among equals.
  bool try_given = false;
};

/// Tries the schemes, with their usual options, on the nodes of `given`. Throws Error if there are
/// no keys, or not one owner for each, or if the scheme asked for does not exist.
[[nodiscard]] Detection detect(const Cluster& given, const Observations& seen,
                               const DetectOptions& options = {});

}  // namespace keywheel
