#pragma once

#include <memory>
#include <optional>

#include "client/change.hpp"
#include "client/resp.hpp"
#include "move/key_spool.hpp"
#include "move/run.hpp"

// What a survey, or a move with the writers stopped, needs from a kind of server. Calls throw
// Error, naming the server.
namespace keywheel::detail {

inline constexpr std::string_view marker_key = "__keywheel__:migration";

/// What a server has counted since it started.
struct WriteCount {
  /// One word, which is different after a restart.
  std::string boot{};
  std::uint64_t writes = 0;

  bool operator==(const WriteCount&) const = default;
};

struct Memory {
  std::uint64_t used = 0;
  /// 0 for none.
  std::uint64_t limit = 0;
  std::uint64_t evictions = 0;
};

/// One thread's connections to a fleet.
class Fleet {
 public:
  using Visit = std::function<void(int database, Words keys)>;
  /// What time_left gives in place of a time.
  static constexpr std::int64_t forever = -1;
  static constexpr std::int64_t absent = -2;

  virtual ~Fleet() = default;

  /// The part of preflight that only reads.
  virtual void inspect(const Change& change) = 0;
  /// All of preflight. It may write and delete a reserved key.
  virtual void preflight(const Change& change) = 0;

  [[nodiscard]] virtual std::uint64_t key_count(const std::string& server) = 0;
  [[nodiscard]] virtual Memory memory(const std::string& server) = 0;
  /// Visits every key, in batches. `visit` may make other calls. A cut-off listing is an Error.
  virtual void list(const std::string& server, const Visit& visit) = 0;
  /// In milliseconds, for each key.
  [[nodiscard]] virtual std::vector<std::int64_t> time_left(const std::string& server, int database,
                                                            Words keys) = 0;
  /// The memory that each key takes; 0 if it is gone.
  [[nodiscard]] virtual std::vector<std::uint64_t> sizes(const std::string& server, int database,
                                                         Words keys) = 0;
  /// Returns how many of the keys there were.
  virtual std::uint64_t erase(const std::string& server, int database, Words keys) = 0;

  /// Adds each key to its target, unless it is there, and reports to `run`. Returns a witness: one
  /// line of text about the originals, for `unwritten`.
  [[nodiscard]] virtual std::string copy(Run& run, const Change& change, const std::string& source,
                                         KeySpool& leaving) = 0;
  /// Whether `leaving`, a fresh list, shows no write since the copy that gave `witness`.
  [[nodiscard]] virtual bool unwritten(Run& run, const std::string& source, KeySpool& leaving,
                                       const std::string& witness) = 0;

  [[nodiscard]] virtual WriteCount write_count(const std::string& server) = 0;
  [[nodiscard]] virtual std::optional<std::string> read_marker(const std::string& server) = 0;
  virtual void write_marker(const std::string& server, std::string_view text) = 0;
};

/// A kind of server. Any thread may call it, and it must outlive its Fleets.
class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual std::unique_ptr<Fleet> connect() = 0;

  /// What Fleet::copy and Fleet::write_marker have added to the server's WriteCount.
  [[nodiscard]] virtual std::uint64_t own_writes(const std::string& server) const = 0;
  /// What one Fleet::write_marker adds to it.
  [[nodiscard]] virtual std::uint64_t writes_per_marker() const noexcept = 0;
};

/// The one that both rings name. Throws Error if they differ.
[[nodiscard]] std::unique_ptr<Backend> backend_of(const Cluster& before, const Cluster& after,
                                                  const ServerOptions& options);

[[nodiscard]] std::uint64_t key_count(Fleet& fleet, const std::vector<std::string>& servers);

/// Throws ErrorCode::invalid if `after`, the target's memory with its new keys, is over its limit.
void require_room(const std::string& target, const Memory& after);

}  // namespace keywheel::detail
