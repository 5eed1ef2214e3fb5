#pragma once

#include <keywheel/cluster.hpp>
#include <keywheel/error.hpp>

#include "client/link.hpp"

// The fence. Each server holds the newest epoch that it has seen, and every request carries its
// own. An older request is refused before it runs; a newer one that writes first raises the
// server's.
namespace keywheel::detail {

/// In database 0, whichever database the data is in.
inline constexpr std::string_view epoch_key = "__keywheel__:epoch";

/// Thrown when a server has a newer epoch. Nothing ran; read the store again.
struct StaleEpoch {
  /// For a mover, which has no business going on in someone else's epoch.
  [[nodiscard]] Error error() const {
    return {ErrorCode::conflict, server +
                                     ": it is in a later epoch, so someone else has taken the "
                                     "migration on; run the command again"};
  }

  std::string server;
};

class Epoch {
 public:
  /// `fingerprint` is that of the ring that `guard` is in.
  Epoch(const Guard& guard, const std::string& fingerprint);

  /// As servers store it: "FLEET NUMBER FINGERPRINT".
  [[nodiscard]] const std::string& text() const noexcept { return text_; }

  /// Judges the reply to a GET of epoch_key. Returns whether it is this epoch, as opposed to an
  /// older one. Throws StaleEpoch if it is newer, and Error if it is missing, or is not of this
  /// fleet and ring.
  bool check(const Link& link, const RedisReply& stored) const;

  /// Appends an EVAL of `script`, which must come from fenced_script. The caller appends `more`
  /// words.
  void append_eval(std::string& out, const std::string& script, int database,
                   std::size_t more) const;
  /// Returns the reply to such a script, or throws as `check` does if the fence refused it.
  [[nodiscard]] RedisReply unfenced(const Link& link, RedisReply reply) const;

  /// Brings the server up to this epoch.
  void raise(Link& link) const;
  /// The same, for a server that may have no epoch yet. `link` must be on database 0.
  void admit(Link& link) const;

 private:
  std::string fleet_;
  std::uint64_t number_;
  std::string text_;
};

/// A script that raises the epoch, or stops if it cannot, and then runs `body`, whose arguments
/// begin at ARGV[3]. With `when_full`, it runs even on a server that is out of memory.
[[nodiscard]] std::string fenced_script(std::string_view body, bool when_full);

}  // namespace keywheel::detail
