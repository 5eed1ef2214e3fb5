#pragma once

// One versioned ring for all clients. Link keywheel::store.

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <keywheel/cluster.hpp>
#include <keywheel/error.hpp>

namespace keywheel {

/// What a store held at one time. Anyone may have written the text, so it need not be a valid ring.
struct Revision {
  /// Rises with each publish, not always by one. Never 0.
  std::uint64_t version = 0;
  std::string text{};

  bool operator==(const Revision&) const = default;
};

/// What a client last said that it serves.
struct ClientStatus {
  std::string name{};
  std::uint64_t version = 0;
  std::string fingerprint{};
  /// The newest format of ring file that it reads.
  std::uint64_t format = 1;
};

/// A client's entry in a store's list. It goes when this object does, or soon after the process
/// dies.
class Registration {
 public:
  virtual ~Registration() = default;
  /// Does not block or throw: the entry is written, and kept alive, in the background.
  virtual void report(std::uint64_t version, const std::string& fingerprint) = 0;
};

using ProblemHandler = std::function<void(const Error&)>;

/// Holds the text of a ring file. Any number of threads may use one at once. Calls throw Error,
/// whose message begins with location() and holds no secret.
class RingStore {
 public:
  /// The versions that history() can give.
  static constexpr std::size_t history_depth = 100;

  virtual ~RingStore() = default;

  [[nodiscard]] virtual const std::string& location() const noexcept = 0;

  /// The newest revision; empty if there is none.
  [[nodiscard]] virtual std::optional<Revision> read() = 0;

  /// Stores `text` and returns its version, if the store still holds `expected` (or nothing, if
  /// that is empty). Otherwise throws ErrorCode::conflict. ErrorCode::outcome_unknown means that
  /// the reply was lost and the store could not be read again; after any other error nothing was
  /// stored. ErrorCode::invalid refuses a malformed address, a new format that a client cannot
  /// read, and a change to a guarded ring's placement or guard. See also <keywheel/publish.hpp>.
  virtual std::uint64_t publish(std::string_view text, const std::optional<Revision>& expected) = 0;

  /// Up to `most` revisions, the newest first.
  [[nodiscard]] virtual std::vector<Revision> history(std::size_t most) = 0;

  /// Calls `changed` with the newest revision, at once and then after each change, until stopped. A
  /// quick run of changes may come as its last. Trouble, a missing ring included, goes to `problem`
  /// and is retried; when it ends, the newest revision comes again even if it is the same.
  virtual void watch(const std::stop_token& stop,
                     const std::function<void(const Revision&)>& changed,
                     const ProblemHandler& problem) = 0;

  /// Lists this process among the clients. Null if the store keeps no list. It must not outlive the
  /// store.
  [[nodiscard]] virtual std::unique_ptr<Registration> register_client(const std::string& name,
                                                                      ProblemHandler problem) = 0;
  /// In name order. Empty, as opposed to an empty list, if the store keeps none.
  [[nodiscard]] virtual std::optional<std::vector<ClientStatus>> clients() = 0;
};

/// Throws Error if the store holds nothing.
[[nodiscard]] Revision newest_of(RingStore& store);
/// Throws Error, naming the store and the version, if the text is not a valid ring.
[[nodiscard]] Cluster cluster_of(const RingStore& store, const Revision& revision);

/// How to reach etcd. A file needs none of it.
struct StoreOptions {
  /// From KEYWHEEL_ETCD_TIMEOUT (seconds), _USER, _PASSWORD or _PASSWORD_FILE, _CA, _CERT and _KEY.
  [[nodiscard]] static StoreOptions from_environment();

  /// For one call, over all endpoints. Settling a publish whose reply was lost may take as long
  /// again.
  std::chrono::milliseconds timeout = std::chrono::seconds(10);
  std::string user{};
  std::string password{};
  /// PEM files. With no `ca_file`, servers are verified against the system's authorities.
  std::filesystem::path ca_file{};
  std::filesystem::path certificate_file{};
  std::filesystem::path key_file{};
};

/// Whether `location` is a URL rather than a path.
[[nodiscard]] bool is_remote(std::string_view location) noexcept;

/// `location` is a file's path, `etcd://host:port[,host:port...]/key`, or `etcds://...` for TLS.
/// Nothing is read or connected to yet.
[[nodiscard]] std::shared_ptr<RingStore> open_store(const std::string& location,
                                                    const StoreOptions& options);
/// The same, with options from the environment.
[[nodiscard]] std::shared_ptr<RingStore> open_store(const std::string& location);

/// A location, or `LOCATION@VERSION` for one of the versions in its history.
struct RingReference {
  /// A file whose own name ends like a version is just that file.
  [[nodiscard]] static RingReference parse(const std::string& text);

  /// Throws ErrorCode::not_found if `store`, which is at `location`, has no such version.
  [[nodiscard]] Revision revision_in(RingStore& store) const;
  /// The ring, read once. With no version, a file may also be a pipe.
  [[nodiscard]] Cluster load(const StoreOptions& options) const;
  /// The same, with options from the environment.
  [[nodiscard]] Cluster load() const;

  std::string location{};
  /// 0 for the newest.
  std::uint64_t version = 0;
};

}  // namespace keywheel
