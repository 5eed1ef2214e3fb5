#pragma once

#include <map>

#include <keywheel/error.hpp>
#include <keywheel/redis_reply.hpp>

#include "net/stream.hpp"
#include "wire/redis/frame.hpp"
#include "wire/redis/write.hpp"

namespace keywheel::detail {

/// Thrown for a server that is running a long script or loading its data, and will answer later.
struct Busy : Error {
  explicit Busy(const std::string& message) : Error(ErrorCode::unavailable, message) {}
};

/// A conversation with one Redis server, in which each call waits. Replies of any size pass
/// through. After an Error that is not ErrorCode::server, drop it.
class Link {
 public:
  Link(std::string server, std::unique_ptr<Connection> connection)
      : server_(std::move(server)), stream_(std::move(connection)) {}

  [[nodiscard]] const std::string& server() const noexcept { return server_; }
  [[nodiscard]] int database() const noexcept { return database_; }
  void select(int database);

  void send(std::string_view commands) { stream_.send(commands); }
  [[nodiscard]] RedisReply receive() { return receive(0); }
  /// Its text lasts until the link is read again.
  [[nodiscard]] Item receive_part();
  /// The same, but an error is thrown as by `checked`.
  Item checked_part();
  /// Frees the memory of the last part.
  void release() noexcept { stream_.release(); }

  /// Throws Busy if that is what the server's error says.
  void check_ready(std::string_view error) const;
  /// Throws ErrorCode::server, naming the server, if the reply is an error.
  RedisReply checked(RedisReply reply) const;
  /// Sends one command, and checks its reply.
  RedisReply call(std::initializer_list<std::string_view> words, Words rest = {});

 private:
  RedisReply receive(int depth);
  [[noreturn]] void fail(std::string_view error) const;

  std::string server_;
  Stream stream_;
  int database_ = 0;
};

/// One Link for each server, made when first needed.
class Links {
 public:
  explicit Links(const ServerOptions& options) : network_(options) {}

  /// Logged in, and on `database`. A refused login is ErrorCode::denied.
  [[nodiscard]] Link& to(const std::string& server, int database = 0);

  void drop(const std::string& server) { links_.erase(server); }
  void drop_all() noexcept { links_.clear(); }

 private:
  Network network_;
  std::map<std::string, Link> links_;
};

}  // namespace keywheel::detail
