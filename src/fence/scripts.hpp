#pragma once

#include <optional>

#include "fence/epoch.hpp"

// The Lua that the protocol runs on the servers.
namespace keywheel::detail {

/// The body of the script that puts copies on their target, except where they are marked. Its
/// arguments are the name of the marks; 'mark', 'replace' or 'add'; and then triples of key, expiry
/// and payload. Expiry is a time in milliseconds, 0 for none, 'gone' to delete the key, or 'keep'
/// to leave it as it is. A time after '?' is that of a value which may be older than a copy that
/// the mover has made, and does not replace one. It returns a pair for each key that was marked or
/// failed: its position, from 0, and the error, which is empty for a mark. With 'add', it is an
/// error that a cache which has lost its marks lacks the key.
extern const std::string_view import_body;

/// Each first raises the server's epoch, or stops if it cannot. All but `import` run on a server
/// that is out of memory.
enum class Script : std::uint8_t {
  /// Returns whether the server's old copies are known to be frozen.
  raise,
  /// Runs the command whose words are its arguments.
  run,
  run_in_resp3,
  /// Empties the database of all but keywheel's own keys, apart from marks and ledgers.
  flush,
  /// Given the name of the marks that a key must have, or '', and keys: returns each one's
  /// PEXPIRETIME and payload, or one of the codes below and nil; all after what `raise` returns.
  dump,
  /// Given the name of the marks, a key, the name of its lease and a time in milliseconds: returns
  /// 2 if the key is marked, 1 if the lease was free and is now taken, and otherwise 0.
  lease,
  import,
  import_when_full,
};

/// In place of an expiry: the key lacks the mark; it is too large to be dumped without a lease.
inline constexpr std::int64_t unmarked_key = -3;
inline constexpr std::int64_t large_key = -4;

/// Appends the start of an EVAL. The caller appends `more` words.
void append_script(std::string& out, Script script, const Epoch& epoch, int database,
                   std::size_t more);

/// If a script's error says that the fence stopped it: the server's epoch, which may be empty.
[[nodiscard]] std::optional<std::string_view> fenced_at(std::string_view error) noexcept;

}  // namespace keywheel::detail
