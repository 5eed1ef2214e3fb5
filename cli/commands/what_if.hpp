#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include <keywheel/placement.hpp>

namespace keywheel::cli {

/// The commands of `keywheel shell`, on a cluster that lives only in memory.
class WhatIf {
 public:
  /// Throws Error if the cluster is not valid.
  explicit WhatIf(Cluster cluster);

  /// The answer to a command and its arguments, in whole lines. Throws Error or UsageError, and
  /// then nothing has changed. Requires a word.
  [[nodiscard]] std::string answer(std::span<const std::string> words);

  /// Whether QUIT was given.
  [[nodiscard]] bool finished() const { return finished_; }

 private:
  using Words = std::span<const std::string>;
  struct Verb;
  struct Baseline {
    Placement placement;
    std::uint64_t keys;
  };

  static std::span<const Verb> verbs();

  std::string add_node(Words args);
  std::string remove_node(Words args);
  std::string set_weight(Words args);
  std::string lookup(Words args);
  std::string points(Words args);
  std::string weights(Words args);
  std::string spread(Words args);
  std::string track(Words args);
  std::string diff(Words args);
  std::string help(Words args);
  std::string quit(Words args);

  std::string adopt(Cluster edited);
  const Placement& placement();

  Cluster cluster_;
  /// Built when a question first needs it, so that a run of edits costs one build.
  std::optional<Placement> placement_;
  std::optional<Baseline> baseline_;
  bool finished_ = false;
};

}  // namespace keywheel::cli
