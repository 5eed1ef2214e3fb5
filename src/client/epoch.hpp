#pragma once

#include <keywheel/cluster.hpp>
#include <keywheel/error.hpp>

#include "client/link.hpp"

// The fence. Each server holds the newest epoch that it has seen, and every request carries its
// own. An older request is refused before it runs; a newer one that writes first raises the
// server's.
namespace keywheel::detail {

// These two are in the ring's home database, whichever database the data is in.
inline constexpr std::string_view epoch_key = "__keywheel__:epoch";
/// The mover's Record. Of it, clients read only whether the server's copies are still being made.
inline constexpr std::string_view record_key = "__keywheel__:migration";

/// The lowest of the ring's databases, so that rings which share a server are guarded apart.
[[nodiscard]] inline int home_database(const Cluster& ring) noexcept {
  return ring.databases.empty() ? 0 : ring.databases.front();
}

/// Thrown when a server has a newer epoch. Nothing ran; read the store again.
struct StaleEpoch {};

/// What a server holds under epoch_key: "FLEET NUMBER FINGERPRINT".
struct StoredEpoch {
  explicit StoredEpoch(std::string_view text);

  std::string fleet;
  std::uint64_t number = 0;
  std::string fingerprint;
};

class Epoch {
 public:
  /// How a server's epoch stands to this one. A rival has the same number and another ring.
  enum class Standing : std::uint8_t { current, older, newer, rival, missing, foreign };

  /// `ring` must be guarded.
  Epoch(const Cluster& ring, const std::string& fingerprint);

  /// As servers store it.
  [[nodiscard]] const std::string& text() const noexcept { return text_; }
  [[nodiscard]] int home() const noexcept { return home_; }
  /// Whether clients take the final owners' word for moving keys. A server that is on an older
  /// epoch may then have gone back to before it had them, so it is used only once `raise` has
  /// passed it.
  [[nodiscard]] bool relies_on_copies() const noexcept { return relies_on_copies_; }

  /// `stored` is empty if the server has none.
  [[nodiscard]] Standing standing(std::string_view stored) const;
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

 private:
  std::string fleet_;
  std::uint64_t number_;
  std::string text_;
  int home_;
  bool relies_on_copies_;
};

/// A script that raises the epoch, or stops if it cannot, and then runs `body`, whose arguments
/// begin at ARGV[3]. With `when_full`, it runs even on a server that is out of memory.
[[nodiscard]] std::string fenced_script(std::string_view body, bool when_full);

}  // namespace keywheel::detail
