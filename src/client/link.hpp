#pragma once

#include <chrono>
#include <functional>
#include <map>

#include <keywheel/error.hpp>
#include <keywheel/redis_reply.hpp>

#include "client/resp.hpp"
#include "net/stream.hpp"

namespace keywheel::detail {

/// A whole reply, or the start of an array, whose `integer` items come next. `text` lasts until the
/// link is read again.
struct ReplyPart {
  RedisReply::Kind kind = RedisReply::Kind::nil;
  std::int64_t integer = 0;
  std::string_view text{};
};

/// Thrown for a server that is running a long script or loading its data, and will answer later.
struct Busy : Error {
  explicit Busy(const std::string& message) : Error(ErrorCode::unavailable, message) {}
};

/// A conversation with one Redis server. After an Error that is not ErrorCode::server, drop it.
class Link {
 public:
  Link(std::string server, std::unique_ptr<Connection> connection)
      : server_(std::move(server)), stream_(std::move(connection)) {}

  [[nodiscard]] const std::string& server() const noexcept { return server_; }
  [[nodiscard]] int database() const noexcept { return database_; }
  void select(int database);

  void send(std::string_view commands) { stream_.send(commands); }
  [[nodiscard]] RedisReply receive() { return receive(0); }
  [[nodiscard]] ReplyPart receive_part();
  /// The same, but an error is thrown as by `checked`.
  ReplyPart checked_part();
  /// Frees the memory of the last part.
  void release() noexcept { stream_.release(); }

  /// Throws Busy if that is what the server's error says.
  void check_ready(std::string_view error) const;
  /// Throws ErrorCode::server, naming the server, if the reply is an error.
  RedisReply checked(RedisReply reply) const;
  /// Sends one command, and checks its reply.
  RedisReply call(std::initializer_list<std::string_view> words, Words rest = {});

  /// The epoch that this connection has a WATCH on, and when that was confirmed. Empty if none.
  std::string watched;
  std::chrono::steady_clock::time_point watched_at;

 private:
  RedisReply receive(int depth);
  [[noreturn]] void fail(std::string_view error) const;
  [[noreturn]] void malformed(std::string_view cause) const;

  std::string server_;
  Stream stream_;
  int database_ = 0;
};

/// One Link for each server, made when first needed. This is all that the protocol knows of
/// sockets.
class Links {
 public:
  using Connect = std::function<std::unique_ptr<Connection>(const std::string& server)>;

  /// Over the network.
  explicit Links(const ServerOptions& options);
  /// Over any other transport.
  Links(ServerOptions options, Connect connect)
      : options_(std::move(options)), connect_(std::move(connect)) {}

  [[nodiscard]] const ServerOptions& options() const noexcept { return options_; }
  /// Logged in, and on `database`. A refused login is ErrorCode::denied.
  [[nodiscard]] Link& to(const std::string& server, int database = 0);

  void drop(const std::string& server) { links_.erase(server); }
  /// `servers` must be sorted.
  void keep_only(const std::vector<std::string>& servers);
  void drop_all() noexcept { links_.clear(); }

 private:
  ServerOptions options_;
  Connect connect_;
  std::map<std::string, Link> links_;
};

}  // namespace keywheel::detail
