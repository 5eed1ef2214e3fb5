#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "fence/epoch.hpp"

namespace keywheel::detail {

/// A server's count of writes. Counts of different periods, such as across a restart, do not
/// compare.
struct WriteCount {
  std::string period{};
  std::uint64_t writes = 0;

  bool operator==(const WriteCount&) const = default;
};

/// The state of a move, which each server that has a part in it holds under record_key. It is among
/// the server's data, so a snapshot or a replica that has it also has all that came before it.
struct Record {
  enum class Stage : std::uint8_t { copying, copied, finishing };

  /// Also reads the marker of format 1. Empty if `text` is neither.
  [[nodiscard]] static std::optional<Record> parse(std::string_view text);
  /// "2 ORDER JSON", where ORDER is order(), which only ever rises.
  [[nodiscard]] std::string text() const;

  [[nodiscard]] std::uint64_t order() const noexcept {
    return 4 * serial + static_cast<std::uint64_t>(stage);
  }
  [[nodiscard]] bool is_online() const noexcept { return move.starts_with("online"); }

  /// When this attempt at the copy began, in Unix milliseconds; 0 in format 1.
  std::uint64_t serial = 0;
  Stage stage = Stage::copying;
  /// From move_id, or "online" and when the migration began.
  std::string move{};
  /// The address that it was written to, or that a failover has put in the place of that.
  std::string server{};
  /// How many nodes the server stood for, in both rings together. A dropped server's heir has more
  /// than any snapshot of it from before the drop.
  std::uint64_t nodes = 0;
  /// The server's run, and its count of evictions, when the attempt began.
  std::string boot{};
  std::uint64_t evictions = 0;
  /// The highest ServerState::traffic seen since.
  std::uint64_t traffic = 0;
  /// What the server's count is for as long as nothing writes to it.
  WriteCount count = WriteCount();
  /// False if the server may have lost keys between the start of the move and this attempt.
  bool whole = true;
  /// Online: it was whole, and already fenced, when this was written. So its copies are those that
  /// the mover reads. The clients' scripts look for this field.
  bool frozen = false;
  /// True if it took a failed server's part after the copy, while a source could not give it its
  /// keys; or if for another reason it is in use without being known to have all its copies.
  bool has_gaps = false;
  /// On a target, the serial of its ledger, and how many keys hold that; 0 and 0 for none.
  std::uint64_t ledger = 0;
  std::uint64_t ledger_parts = 0;
  /// False if the copy was cut short, so that a key which it lacks need not be new.
  bool ledger_is_whole = false;
  /// On a source, from Witness.
  std::string witness{};
  /// The two rings' names, for messages.
  std::string current{};
  std::string next{};
  /// The new ring's fingerprint and ring_id.
  std::string fingerprint{};
  std::string ring{};
};

/// One word that stands for a ring's fingerprint and addresses.
[[nodiscard]] std::string ring_id(const Placement& ring);
/// The same for both rings.
[[nodiscard]] std::string move_id(const Change& change);

}  // namespace keywheel::detail
