#pragma once

#include "move/backend.hpp"

namespace keywheel::detail {

/// The passes over the keys that a move with the writers stopped is made of. The caller decides,
/// from the markers, which are safe.
class StoppedSteps {
 public:
  /// By source.
  using Witnesses = std::map<std::string, std::string>;

  StoppedSteps(Run& run, const Change& change, Backend& backend, bool report_strays = true);

  /// Refuses a target that the moving keys would take past its limit. It measures them only if they
  /// might.
  void check_room();

  /// Refuses the keys that a target holds but does not own yet, or with `remove` deletes them.
  void clear_targets(bool remove);
  [[nodiscard]] Witnesses copy();
  /// Fails each moving key that its target lacks, unless it has expired or is about to.
  void verify();

  /// Whether any source still holds a key that leaves it.
  [[nodiscard]] bool any_old_copies();
  /// Throws Error if a source's old copies are not as its witness has them.
  void check_old_copies(const Witnesses& witnesses);
  void delete_old_copies();

 private:
  using Work = std::function<void(Fleet& fleet, const std::string& source, KeySpool& leaving)>;

  /// Calls `work` for each source. The first call lists the sources, and reports their strays.
  void for_each_source(std::string_view step, const Work& work);
  void list(Fleet& fleet, const std::string& source, KeySpool& leaving, bool is_first);
  void erase(Fleet& fleet, const std::string& server, int database, Words keys);

  Run& run_;
  const Change& change_;
  Backend& backend_;
  bool report_strays_;
  std::vector<std::string> sources_;
  /// How many keys leave the sources; empty until they are listed.
  std::optional<std::uint64_t> leaving_count_;
  std::map<std::string, KeySpool> lists_;
};

}  // namespace keywheel::detail
