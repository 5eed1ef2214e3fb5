#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// memcached's text and meta protocols, as functions on text. Lines come without their ending, and
// any bytes are accepted.
namespace keywheel::detail::memcached {

/// False for a long key that would break the line, which only the binary protocol can have stored.
[[nodiscard]] bool can_name(std::string_view key) noexcept;

/// Appends a meta command and its key, and then `arguments`, which may be empty, and the line's
/// end.
void append_request(std::string& out, std::string_view command, std::string_view key,
                    std::string_view arguments);

/// The flags of an item that holds the place of a key which is being copied.
inline constexpr std::uint32_t placeholder_flags = 4'294'245'997;

/// The first line of the reply to a meta command.
struct MetaReply {
  enum class Code : std::uint8_t {
    /// VA: `size` bytes follow, and a line ending.
    value,
    /// HD.
    done,
    /// EN or NF.
    missing,
    /// NS or EX.
    not_stored,
  };

  Code code = Code::done;
  /// Of the value.
  std::uint64_t size = 0;
  std::uint32_t flags = 0;
  /// Seconds; negative for no expiry.
  std::int64_t time_left = -1;
  std::uint64_t cas = 0;
  /// The flag X, and either of W and Z.
  bool stale = false;
  bool being_recached = false;
  /// W: this request was told to recache it, and no other will be.
  bool has_won = false;

  [[nodiscard]] bool is_placeholder() const noexcept { return flags == placeholder_flags; }
  /// An item that was invalidated, or only holds a place. A copy would pass for a fresh value.
  [[nodiscard]] bool is_void() const noexcept {
    return stale || (being_recached && size == 0) || is_placeholder();
  }
  /// For one that keywheel has asked about for itself: whether it would mislead clients.
  [[nodiscard]] bool must_go() const noexcept { return is_placeholder() || has_won; }
};

/// Empty for an error, and for anything malformed.
[[nodiscard]] std::optional<MetaReply> parse_meta_reply(std::string_view line) noexcept;
/// The same for a whole reply.
[[nodiscard]] inline std::optional<MetaReply> parse_first_line(std::string_view reply) noexcept {
  return parse_meta_reply(reply.substr(0, reply.find('\r')));
}

/// Reads a line of `lru_crawler metadump`: returns the item's size, and puts its key in `key`.
/// Empty if the line is not an item's.
[[nodiscard]] std::optional<std::uint64_t> parse_listed_item(std::string_view line,
                                                             std::string& key);

struct Stat {
  std::string_view name;
  std::string_view value;
};

/// Empty if the line is not a STAT.
[[nodiscard]] std::optional<Stat> parse_stat(std::string_view line) noexcept;

/// Over 30 days, the protocol takes only a time of day.
inline constexpr std::int64_t most_relative_expiry = std::int64_t{30} * 24 * 60 * 60;

/// What to send as a TTL for an item with `time_left`, to a server whose clock says `now`.
[[nodiscard]] std::int64_t expiry_argument(std::int64_t time_left, std::int64_t now) noexcept;

}  // namespace keywheel::detail::memcached
