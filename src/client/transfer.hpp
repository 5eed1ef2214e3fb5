#pragma once

#include "client/topology.hpp"

namespace keywheel::detail {

/// The body of the script that puts copies on their target, except where they are marked. Its
/// arguments are the name of the marks; 'mark', 'replace' or 'add'; and then triples of key, expiry
/// and payload. Expiry is a time in milliseconds, 0 for none, 'gone' to delete the key, or 'keep'
/// to leave it as it is. It returns a pair for each key that was marked or failed: its position,
/// from 0, and the error, which is empty for a mark.
extern const std::string_view import_body;

struct PullFailure {
  std::string key;
  std::string cause;
  /// The target is out of memory.
  bool no_room = false;
};

/// Copies moving keys from `source`, which owned them, to `target`, and marks them there, which a
/// client must do before it uses one. With `when_full`, a target past its limit takes them too.
///
/// Once the source is fenced its copies never change, and a key's true value is the target's if it
/// is marked and that frozen copy if not. So this may be repeated, delayed or abandoned at any
/// point. Throws StaleEpoch or Error, after which the links must be dropped.
[[nodiscard]] std::vector<PullFailure> pull_keys(Links& links, const Topology& topology,
                                                 const std::string& source,
                                                 const std::string& target, int database,
                                                 Words keys, bool when_full);

}  // namespace keywheel::detail
