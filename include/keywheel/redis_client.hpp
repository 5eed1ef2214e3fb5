#pragma once

// A sharded Redis and Valkey client that loses no write while `keywheel migrate` moves its keys.
// Link keywheel::client.

#include <initializer_list>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <keywheel/follower.hpp>
#include <keywheel/redis_reply.hpp>
#include <keywheel/server_options.hpp>

namespace keywheel {

namespace detail {
class BlockingDriver;
class FollowedRing;
}  // namespace detail

/// Follows a fleet's ring. Copies share one follower; give one to each thread's client. The fleet
/// need not be guarded until it is to be migrated.
class RedisFleet {
 public:
  /// Throws Error if there is no ring.
  explicit RedisFleet(std::shared_ptr<RingStore> store, FollowOptions options = {});
  explicit RedisFleet(const std::string& location, FollowOptions options = {});

 private:
  friend class RedisClient;
  std::shared_ptr<detail::FollowedRing> followed_;
};

/// Commands to send together. It keeps a copy of their words.
class RedisPipeline {
 public:
  /// Throws Error if there are no words.
  RedisPipeline& add(std::span<const std::string_view> words);
  RedisPipeline& add(std::initializer_list<std::string_view> words) {
    return add(std::span(words.begin(), words.size()));
  }

  [[nodiscard]] std::size_t size() const noexcept { return commands_.size(); }
  void clear() noexcept;

 private:
  friend class detail::BlockingDriver;
  struct Extent {
    std::size_t start;
    std::size_t size;
  };

  /// The commands as they go on the wire, and where their words are in that.
  std::string bytes_;
  std::vector<Extent> words_;
  struct Command {
    Extent bytes;
    Extent words;
  };
  std::vector<Command> commands_;
};

/// Called about every 50 ms of a wait for servers. If it throws, the pipeline is given up, and that
/// comes out of `run`; its writes may or may not happen.
using WhileWaiting = std::function<void()>;

/// Runs any command on one key, or on keys that share a hash tag; and MGET, MSET, DEL, UNLINK,
/// EXISTS and TOUCH on any keys. It connects to a server when first needed. Use it from one thread
/// at a time.
///
/// Commands on one key take effect in order. None is ever run twice.
class RedisClient {
 public:
  explicit RedisClient(const RedisFleet& fleet,
                       const ServerOptions& options = ServerOptions::from_environment(),
                       int database = 0);
  RedisClient(RedisClient&&) noexcept;
  RedisClient& operator=(RedisClient&&) noexcept;
  ~RedisClient();

  /// One reply for each command. Throws Error, before any has run, if one cannot be run safely on a
  /// sharded fleet (ErrorCode::invalid) or no server can be asked about it.
  [[nodiscard]] std::vector<RedisReply> run(const RedisPipeline& pipeline,
                                            const WhileWaiting& while_waiting = {});

  /// One command. A reply that failed is thrown as Error: ErrorCode::server for the server's own
  /// error, unavailable if it did not run, and outcome_unknown if it may have.
  RedisReply call(std::span<const std::string_view> words);
  RedisReply call(std::initializer_list<std::string_view> words) {
    return call(std::span(words.begin(), words.size()));
  }

 private:
  std::unique_ptr<detail::BlockingDriver> driver_;
};

/// Lends each call a client that no other thread is using. Any number of threads may share one.
class RedisPool {
 public:
  explicit RedisPool(RedisFleet fleet, ServerOptions options = ServerOptions::from_environment(),
                     int database = 0);

  /// As RedisClient::run.
  [[nodiscard]] std::vector<RedisReply> run(const RedisPipeline& pipeline,
                                            const WhileWaiting& while_waiting = {});

 private:
  RedisClient take();

  RedisFleet fleet_;
  ServerOptions options_;
  int database_;
  std::mutex mutex_;
  std::vector<RedisClient> idle_;
};

}  // namespace keywheel
