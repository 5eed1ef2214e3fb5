#pragma once

#include <functional>
#include <map>

#include "move/key_list.hpp"
#include "net/stream.hpp"
#include "wire/memcached/protocol.hpp"
#include "wire/redis/write.hpp"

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
  using Visit = std::function<void(std::size_t position, std::string_view line)>;

  /// Connects, and logs in if the server asks for that.
  Server(Network& network, std::string address);

  [[nodiscard]] const std::string& address() const noexcept { return address_; }
  /// The server's clock, in Unix seconds.
  [[nodiscard]] std::int64_t now();

  void send(std::string_view bytes) { stream_.send(bytes); }
  void send(const Pipeline& requests);
  /// What these two return lasts until the next call.
  [[nodiscard]] std::string_view line();
  [[nodiscard]] std::string_view value(std::size_t size);
  /// Frees the memory of the last value.
  void release() noexcept { stream_.release(); }
  [[nodiscard]] MetaReply checked(std::string_view line) const;
  [[noreturn]] void unexpected(std::string_view line) const;

  /// Sends the meta command for each key, pipelined, and visits the first line of each reply.
  /// `visit` must read any value that follows.
  void ask_each(std::string_view command, Words keys, std::string_view arguments,
                const Visit& visit);
  /// The same for `count` requests, each of which `append` writes.
  void ask_each(std::size_t count, const std::function<void(std::string&, std::size_t)>& append,
                const Visit& visit);

  [[nodiscard]] Stats stats(std::string_view section = {});
  /// Every key with its size. A reader that falls behind makes the server's other clients wait, so
  /// they go straight to a list.
  [[nodiscard]] KeyList list();

 private:
  void log_in(const ServerOptions& options);
  /// Returns the first line that is an item's, or the last.
  std::string_view begin_listing();

  std::string address_;
  std::chrono::milliseconds timeout_;
  Stream stream_;
  std::optional<std::int64_t> clock_offset_;
};

}  // namespace keywheel::detail::memcached
