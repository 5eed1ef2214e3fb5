#pragma once

// The JSON of etcd's gateway, as pure functions on text. The parsers take any bytes, and throw
// ErrorCode::unavailable for what etcd would not send.

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <keywheel/store.hpp>

namespace keywheel::detail::etcd {

/// Reads `key`, or the keys in [key, end).
struct Get {
  std::string key{};
  std::string end{};
  bool keys_only = false;
};

struct Put {
  std::string key{};
  std::string_view value{};
  std::uint64_t lease = 0;
};

/// Deletes the keys in [key, end).
struct Delete {
  std::string key{};
  std::string end{};
};

using Operation = std::variant<Get, Put, Delete>;

/// Holds if `key` was last written at `version`, or is absent and `version` is 0.
struct Condition {
  std::string key{};
  std::uint64_t version = 0;
};

struct Transaction {
  std::vector<Condition> conditions{};
  std::vector<Operation> then{};
  std::vector<Operation> otherwise{};
};

struct Entry {
  std::string key{};
  Revision revision{};
};

struct Outcome {
  /// The cluster's revision once the transaction had run.
  std::uint64_t revision = 0;
  bool succeeded = false;
  /// For each operation that ran, what it read, in key order.
  std::vector<std::vector<Entry>> results{};
};

/// Why etcd turned a request down.
struct Refusal {
  enum class Kind {
    stale_token,
    wrong_password,
    authentication_off,
    forbidden,
    too_large,
    out_of_space,
    lease_gone,
    no_gateway,
    not_ready,  ///< Turned away before it could have any effect. Another member may take it.
    unsure,     ///< It may have taken effect, or may yet.
    other,
  };
  Kind kind = Kind::other;
  /// Short, and safe to print on a terminal.
  std::string message{};
};

/// One line of a watch stream.
struct WatchNotice {
  bool created = false;
  /// Why the watch is over, if it is.
  std::optional<std::string> ended{};
  /// The last change in the line. Its version is 0 if the key was deleted.
  std::optional<Revision> change{};
};

/// Reads all keys that begin with `folder`, which ends in a slash.
[[nodiscard]] Get get_folder(const std::string& folder, bool keys_only);

[[nodiscard]] std::string transaction_request(const Transaction& transaction);
[[nodiscard]] std::string login_request(const std::string& user, const std::string& password);
[[nodiscard]] std::string watch_request(const std::string& key, std::uint64_t from_revision);
[[nodiscard]] std::string grant_request(std::chrono::seconds lifetime);
/// To renew or revoke.
[[nodiscard]] std::string lease_request(std::uint64_t lease);
[[nodiscard]] std::string client_record(const ClientStatus& client);

/// Empty if the reply is not an error. Never throws Error.
[[nodiscard]] std::optional<Refusal> parse_refusal(long http_status, std::string_view body);
/// The outcome has one result for each operation in the branch of `asked` that ran.
[[nodiscard]] Outcome parse_outcome(std::string_view body, const Transaction& asked);
/// The token is safe to put in a header.
[[nodiscard]] std::string parse_token(std::string_view body);
[[nodiscard]] WatchNotice parse_watch_notice(std::string_view line);
[[nodiscard]] std::uint64_t parse_grant(std::string_view body);
/// Whether the lease was still alive.
[[nodiscard]] bool parse_renewal(std::string_view body);
/// Empty if client_record() did not write `record`.
[[nodiscard]] std::optional<ClientStatus> parse_client_record(std::string_view record);

}  // namespace keywheel::detail::etcd
