#pragma once

// Moves the data of a Redis, Valkey or memcached fleet with its ring. Link keywheel::move.
// docs/migrating.md is the runbook. Every function throws Error if it cannot go on: a Refusal,
// where there is a way on.

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <keywheel/cluster.hpp>
#include <keywheel/publish.hpp>
#include <keywheel/refusal.hpp>
#include <keywheel/server_options.hpp>
#include <keywheel/store.hpp>

namespace keywheel {

struct MigrationProgress {
  /// Such as "copy" or "clean".
  std::string_view step{};
  /// Keys looked at in this step, of about `total`.
  std::uint64_t done = 0;
  std::uint64_t total = 0;
};

struct MigrationOptions {
  ServerOptions servers{};
  /// At most this many keys a second are copied or deleted; 0 for no limit.
  double rate = 0;
  /// Deletes keys found on a server that does not own them and is about to, rather than refuse.
  /// With `force`, also the keys in doubt. Between rings that are alike, every stray.
  bool delete_strays = false;
  /// With the writers stopped: deletes an earlier attempt's copies, and copies again. It refuses if
  /// a client has written to them.
  bool restart = false;
  /// Goes on past doubt, or without a server that is gone. The keys in doubt are left, as strays.
  bool force = false;
  /// Before old copies are deleted, copies again those that their new owner lacks. Between rings
  /// that are alike, gives each stray to its owner if that lacks it.
  bool refill = false;
  /// What messages call the two rings, also in the ways on.
  std::string current_name = "CURRENT";
  std::string next_name = "NEW";
  /// How many servers are worked on at once. With 1, all is done on the caller's thread.
  unsigned threads = 8;
  /// Ends the work after the batches in hand. Running it again carries on.
  std::stop_token stop{};
  /// Called often, from any thread, one call at a time.
  std::function<void(const MigrationProgress&)> on_progress{};
};

struct KeyProblem {
  std::string server{};
  int database = 0;
  std::string key{};
  std::string cause{};
};

/// What one run did.
struct MigrationSummary {
  static constexpr std::size_t most_examples = 10;

  /// False if it was stopped, or a key failed.
  bool complete = false;
  std::uint64_t copied = 0;
  std::uint64_t copied_bytes = 0;
  std::uint64_t deleted = 0;
  /// Values that had no successor, and were deleted or replaced at the caller's word.
  std::uint64_t discarded = 0;
  /// Keys that were deleted from their owner, or not given to it, rather than risk an old value.
  std::uint64_t dropped = 0;
  std::uint64_t failed = 0;
  /// Keys that were left on a server that does not own them.
  std::uint64_t strays = 0;
  std::vector<KeyProblem> dropped_examples{};
  std::vector<KeyProblem> failed_examples{};
  std::vector<KeyProblem> stray_examples{};
  /// Sentences for the operator.
  std::vector<std::string> notes{};
  double seconds = 0;
};

// Online, for a fleet whose every writer goes through the proxy or a RedisClient.

struct GuardOptions {
  /// Takes a server from another guard, or a file as the store, on the caller's word.
  bool force = false;
  /// Deletes the keys that a server holds and would come to own, rather than refuse.
  bool delete_strays = false;
  /// For guard_fleet: what to set the ring's `data` to.
  std::optional<Data> data{};
  /// For restore_store: a server to ask besides the store's own, such as a promoted replica.
  std::string address{};
  /// As in MigrationOptions.
  unsigned threads = 8;
};

/// Puts the store's ring under guard, and gives each server its epoch. On a guarded fleet, admits
/// the servers that have lost theirs.
MigrationSummary guard_fleet(RingStore& store, const ServerOptions& servers,
                             const GuardOptions& options = {});
/// Ends the guard; clients go on working. It refuses during a migration, or if a server is down,
/// unless `force`.
MigrationSummary unguard_fleet(RingStore& store, const ServerOptions& servers, bool force);
/// Gives a store that is behind its servers the ring that they are on, which it finds on them, in
/// its history, or in `copy`.
MigrationSummary restore_store(RingStore& store, const ServerOptions& servers,
                               const std::optional<Cluster>& copy = {},
                               const GuardOptions& options = {});

// In these three, `node` is a node's name or its server's address. They change every node of that
// server, in any phase, and while other servers are down.

/// Gives it the address of its replica, which has been made a primary, in a new epoch. Returns
/// whether the old server could be closed to clients; if not, it must take no writes until every
/// client has the new ring. With `force`, the replica may be from an earlier ring.
bool fail_over(RingStore& store, const ServerOptions& servers, const std::string& node,
               const std::string& address, const GuardOptions& options = {});
/// Gives a node whose server has failed an empty one. The notes say what is lost.
MigrationSummary replace_server(RingStore& store, const ServerOptions& servers,
                                const std::string& node, const std::string& address,
                                const GuardOptions& options = {});
/// Removes such a node instead, and finishes any migration.
MigrationSummary drop_server(RingStore& store, const ServerOptions& servers,
                             const std::string& node, const GuardOptions& options = {});

/// Runs preflight, Move and Clean, publishing each phase; or carries on with them.
[[nodiscard]] MigrationSummary migrate_online(RingStore& store, const Cluster& next,
                                              const MigrationOptions& options);
/// Takes a migration that has not reached Clean back to the ring before it; or carries on with
/// that.
[[nodiscard]] MigrationSummary revert_online(RingStore& store, const MigrationOptions& options);

// With the writers stopped, for any client. The rings' `backend` says what the servers are.

/// Copies and verifies. It deletes no original, and fails if a moving key was written meanwhile.
[[nodiscard]] MigrationSummary copy_stopped(const Cluster& before, const Cluster& after,
                                            const MigrationOptions& options);
/// Removes the old copies, once the clients have switched.
[[nodiscard]] MigrationSummary finish_stopped(const Cluster& before, const Cluster& after,
                                              const MigrationOptions& options);
/// Removes the copies instead. Unless `force` or `delete_strays` is set, it fails if a client has
/// written to them or a source has lost their originals.
[[nodiscard]] MigrationSummary abandon_stopped(const Cluster& before, const Cluster& after,
                                               const MigrationOptions& options);

// These only read.

/// What a migration would copy.
struct MoveSurvey {
  struct Flow {
    /// Node names.
    std::string from{};
    std::string to{};
    std::uint64_t keys = 0;
    std::uint64_t bytes = 0;
  };
  struct BigKey {
    std::string key{};
    int database = 0;
    std::string from{};
    std::uint64_t bytes = 0;
  };

  /// Those that would move.
  std::uint64_t keys = 0;
  /// Both are largest first. Bytes are the keys' memory on the source, with an estimate of
  /// overhead.
  std::vector<Flow> flows{};
  std::vector<BigKey> biggest{};
  /// Whether preflight would refuse it.
  bool refused = false;
  std::vector<WayOn> ways{};
  /// Strays, and in `notes` the causes of a refusal.
  MigrationSummary summary{};
};

[[nodiscard]] MoveSurvey survey_move(const Cluster& before, const Cluster& after,
                                     const MigrationOptions& options);

/// Calls `visit` with batches of the keys on the ring's servers, one call at a time. A key that is
/// on its owner counts only there.
void for_each_live_key(const Cluster& cluster, const MigrationOptions& options,
                       const std::function<void(std::span<const std::string_view>)>& visit);

struct FleetHealth {
  struct Server {
    std::string address{};
    /// If not, the rest is unknown.
    bool reachable = false;
    bool is_replica = false;
    /// Against the store's: "current", "behind", "ahead", "other ring", "none" or "foreign". Empty
    /// if neither has one.
    std::string epoch{};
    std::uint64_t keys = 0;
    std::uint64_t used_bytes = 0;
    /// 0 for none.
    std::uint64_t limit_bytes = 0;
  };

  bool clients_work = false;
  std::vector<Server> servers{};
  /// Not all stop clients: an unfinished move is one too.
  std::vector<std::string> problems{};
  std::vector<WayOn> ways{};
};

/// Asks each of the ring's servers once. The ring need not be guarded.
[[nodiscard]] FleetHealth check_health(RingStore& store, const ServerOptions& servers);

}  // namespace keywheel
