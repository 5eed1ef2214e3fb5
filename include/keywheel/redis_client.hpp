#pragma once

// A sharded Redis and Valkey client that loses no write while `keywheel migrate` moves its keys.
// Link keywheel::client.

#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <keywheel/follower.hpp>
#include <keywheel/redis_reply.hpp>
#include <keywheel/server_options.hpp>

namespace keywheel {

namespace detail {
class FollowedFleet;
}

/// Follows the ring of a guarded fleet. Copies share one follower; give one to each thread's
/// client.
class RedisFleet {
 public:
  /// Throws Error if there is no ring, or `keywheel guard` has not been run on it.
  explicit RedisFleet(std::shared_ptr<RingStore> store, FollowOptions options = {});
  explicit RedisFleet(const std::string& location, FollowOptions options = {});

 private:
  friend class RedisClient;
  std::shared_ptr<detail::FollowedFleet> followed_;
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
  friend class RedisClient;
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

/// Runs any command on one key, or on keys that share a hash tag, and MGET on any keys. It connects
/// to a server when first needed. Use it from one thread at a time.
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
  [[nodiscard]] std::vector<RedisReply> run(const RedisPipeline& pipeline);

  /// One command. A reply that failed is thrown as Error: ErrorCode::server for the server's own
  /// error, unavailable if it did not run, and outcome_unknown if it may have.
  RedisReply call(std::span<const std::string_view> words);
  RedisReply call(std::initializer_list<std::string_view> words) {
    return call(std::span(words.begin(), words.size()));
  }

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace keywheel
