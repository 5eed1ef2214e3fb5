#pragma once

#include "move/ledger.hpp"
#include "move/witness.hpp"

namespace keywheel::detail {

/// What a copy has read, so far.
struct Copied {
  FlowCollector read;
  /// Of those, the keys that their targets had already.
  FlowCollector existing;
  /// By source. Only those that are here at the start are added to.
  std::map<std::string, Witness> witnesses;
};

/// Copies keys from their holders to the other servers, at the run's rate, and reports to the run.
/// In a cache a key that fails is dropped. With no `mode` it only reads them.
void copy_keys(const Move& move, const Flows& flows, std::optional<CopyMode> mode, Copied& copied);

/// The same, for keys that need no ledger.
void copy_keys(const Move& move, const Flows& flows, CopyMode mode);

/// Calls `copy`. If that is cut short or a key fails, saves a ledger of what it has read, so that
/// the next command can tell those copies from clients' writes.
void keeping_a_ledger(Move& move, Copied& copied, const std::function<void()>& copy);

/// Adds to `findings` each server that has restarted, lost its record or evicted keys since the
/// attempt began, as Move::look_again has found them. With --force, evictions are only noted.
void check_stillness(const Move& move, Findings& findings);

}  // namespace keywheel::detail
