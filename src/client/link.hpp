#pragma once

#include <chrono>
#include <functional>
#include <map>

#include "client/network.hpp"
#include "client/resp.hpp"

namespace keywheel::detail {

/// A conversation with one Redis server. After an Error that is not ErrorCode::server, drop it.
class Link {
 public:
  Link(std::string server, std::unique_ptr<Connection> connection)
      : server_(std::move(server)), connection_(std::move(connection)) {}

  [[nodiscard]] const std::string& server() const noexcept { return server_; }
  [[nodiscard]] int database() const noexcept { return database_; }
  void select(int database);

  void send(std::string_view commands) { connection_->send(commands); }
  [[nodiscard]] RedisReply receive();
  /// Throws ErrorCode::server, naming the server, if the reply is an error.
  RedisReply checked(RedisReply reply) const;
  /// Sends one command, and checks its reply.
  RedisReply call(std::initializer_list<std::string_view> words, Words rest = {});

  /// The epoch that this connection has a WATCH on, and when that was confirmed. Empty if none.
  std::string watched;
  std::chrono::steady_clock::time_point watched_at;

 private:
  std::string server_;
  std::unique_ptr<Connection> connection_;
  ReplyReader reader_;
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
