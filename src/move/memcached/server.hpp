#pragma once

#include <functional>
#include <map>

#include "client/network.hpp"
#include "client/resp.hpp"
#include "move/memcached/protocol.hpp"

namespace keywheel::detail::memcached {

/// The reply to `stats`.
struct Stats {
  /// Empty, or 0, if there is no such field.
  [[nodiscard]] std::string_view text(std::string_view name) const noexcept;
  [[nodiscard]] std::uint64_t number(std::string_view name) const noexcept;
  /// One word, which is different after a restart.
  [[nodiscard]] std::string boot() const;

  std::map<std::string, std::string, std::less<>> fields;
};

/// Requests to be sent together.
struct Pipeline {
  /// Call it after appending each whole request to `text`.
  void end_request() { ends.push_back(text.size()); }

  std::string text;
  std::vector<std::size_t> ends;
};

/// A conversation with one memcached server. Calls throw Error, naming it; after that, drop it.
class Server {
 public:
  /// Connects, and logs in if the server asks for that.
  Server(Network& network, std::string address);

  [[nodiscard]] const std::string& address() const noexcept { return address_; }
  /// The server's clock, in Unix seconds.
  [[nodiscard]] std::int64_t now();

  void send(std::string_view bytes) { connection_->send(bytes); }
  void send(const Pipeline& requests);
  /// What these two return lasts until the next call.
  [[nodiscard]] std::string_view line();
  [[nodiscard]] std::string_view value(std::size_t size);
  [[nodiscard]] MetaReply checked(std::string_view line) const;
  [[noreturn]] void unexpected(std::string_view line) const;

  /// Sends the meta command for each key, pipelined, and visits the first line of each reply.
  /// `visit` must read any value that follows.
  void ask_each(std::string_view command, Words keys, std::string_view arguments,
                const std::function<void(std::string_view key, std::string_view line)>& visit);

  [[nodiscard]] Stats stats(std::string_view section = {});
  [[nodiscard]] std::optional<std::string> get(std::string_view key);
  void set(std::string_view key, std::string_view text);
  /// Returns how many of the keys there were.
  std::uint64_t erase(Words keys);
  /// The memory that each item takes; 0 if it is gone.
  [[nodiscard]] std::vector<std::uint64_t> sizes(Words keys);
  /// Visits every key, in batches, once the whole listing has come.
  void list(const std::function<void(Words keys)>& visit);

 private:
  void log_in(const ServerOptions& options);
  void receive_more();
  /// Returns the first line that is an item's, or the last.
  std::string_view begin_listing();

  std::string address_;
  std::chrono::milliseconds timeout_;
  std::unique_ptr<Connection> connection_;
  /// What has come and is not yet read lies from `start_` to `end_`.
  std::string buffer_;
  std::size_t start_ = 0;
  std::size_t end_ = 0;
  std::optional<std::int64_t> clock_offset_;
};

/// One Server for each address, made when first needed. For one thread at a time.
class Servers {
 public:
  explicit Servers(const ServerOptions& options) : network_(options) {}

  [[nodiscard]] Server& to(const std::string& address) {
    return servers_.try_emplace(address, network_, address).first->second;
  }

 private:
  Network network_;
  std::map<std::string, Server> servers_;
};

}  // namespace keywheel::detail::memcached
