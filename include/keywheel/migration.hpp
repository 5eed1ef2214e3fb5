#pragma once

// Moves the data of a Redis, Valkey or memcached fleet with its ring. Link keywheel::move.
// docs/migrating.md is the runbook. Every function throws Error if it refuses or cannot go on.

#include <cstdint>
#include <functional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <keywheel/cluster.hpp>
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
  bool delete_strays = false;
  /// With the writers stopped: drops the copies of an earlier attempt. Safe only if no client has
  /// used the new ring.
  bool restart = false;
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
  std::uint64_t failed = 0;
  /// Keys on a server that owns them under neither ring. They are left alone.
  std::uint64_t strays = 0;
  std::vector<KeyProblem> failed_examples{};
  std::vector<KeyProblem> stray_examples{};
  /// Sentences for the operator.
  std::vector<std::string> notes{};
  double seconds = 0;
};

// Online, for a Redis or Valkey fleet whose every writer is a RedisClient.

/// Puts the store's ring under guard, and gives each server its epoch. On a guarded fleet, restores
/// missing epochs.
void guard_fleet(RingStore& store, const ServerOptions& options);
/// Ends the guard; clients then fail. It refuses during a migration, or if a server is down, unless
/// `force`.
void unguard_fleet(RingStore& store, const ServerOptions& options, bool force);
/// Gives a node the address of its replica, which has been made a primary, in a new epoch. Returns
/// whether the old server could be fenced; if not, it must take no writes until every client has
/// the new ring.
bool fail_over(RingStore& store, const ServerOptions& options, const std::string& node,
               const std::string& address);
/// What to publish so that `next` replaces `current`. Throws Error if that would move a guarded
/// fleet's keys.
[[nodiscard]] Cluster publishable(const Cluster& current, Cluster next);

/// Runs preflight, Move and Clean, publishing each phase; or carries on with them.
[[nodiscard]] MigrationSummary migrate_online(RingStore& store, const Cluster& next,
                                              const MigrationOptions& options);
/// Takes a migration that has not reached Clean back to the ring before it; or carries on with
/// that.
[[nodiscard]] MigrationSummary revert_online(RingStore& store, const MigrationOptions& options);

// With the writers stopped, for any client. The rings' `backend` says what the servers are.

/// Copies and verifies. It deletes no original, and fails if the servers' counters show that writes
/// went on.
[[nodiscard]] MigrationSummary copy_stopped(const Cluster& before, const Cluster& after,
                                            const MigrationOptions& options);
/// Removes the old copies, once the clients have switched.
[[nodiscard]] MigrationSummary finish_stopped(const Cluster& before, const Cluster& after,
                                              const MigrationOptions& options);
/// Removes the copies instead. Unless `delete_strays` is set, it fails if a client may have written
/// to them or a server may have lost keys.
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
  /// Strays, and in `notes` whatever preflight would refuse that can be seen without writing.
  MigrationSummary summary{};
};

[[nodiscard]] MoveSurvey survey_move(const Cluster& before, const Cluster& after,
                                     const MigrationOptions& options);

/// Calls `visit` with batches of the keys on the ring's servers, one call at a time.
void for_each_live_key(const Cluster& cluster, const MigrationOptions& options,
                       const std::function<void(std::span<const std::string_view>)>& visit);

}  // namespace keywheel
