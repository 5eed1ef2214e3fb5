#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include <keywheel/error.hpp>
#include <keywheel/server_options.hpp>

namespace keywheel::detail {

struct Dialer;

/// Many connections on one thread, none of which waits for another. Each has a small number that
/// the caller chooses. It has no timeouts of its own.
class Sockets {
 public:
  /// These are called only within `wait`, and may call `send` and `close`.
  class Listener {
   public:
    /// `bytes` is all that has come and has not been used. Returns how much now is.
    virtual std::size_t received(std::uint32_t id, std::string_view bytes) = 0;
    /// The server has taken part of a long write.
    virtual void progressed(std::uint32_t id) = 0;
    /// It is closed already.
    virtual void lost(std::uint32_t id, const Error& cause) = 0;

   protected:
    ~Listener() = default;
  };

  /// Throws Error if a TLS file cannot be used.
  Sockets(const ServerOptions& options, int default_port, Listener& listener);
  Sockets(const Sockets&) = delete;
  Sockets& operator=(const Sockets&) = delete;
  ~Sockets();

  /// Connects first if there is no such connection. It may take the string's contents.
  void send(std::uint32_t id, const std::string& address, std::string& bytes);
  /// The listener hears no more of it.
  void close(std::uint32_t id);
  /// What the connection is still doing before it can send, such as "connect"; empty if nothing.
  [[nodiscard]] std::string_view opening_step(std::uint32_t id) const noexcept;

  /// Waits until the listener has been told something, or until the deadline; and then tells it all
  /// else that has happened by now.
  void wait(std::chrono::steady_clock::time_point deadline);

 private:
  struct Channel;

  void write(const std::shared_ptr<Channel>& channel);
  void read(const std::shared_ptr<Channel>& channel);
  /// Returns whether the channel is still of use.
  bool survives(Channel& channel, std::string_view action, std::error_code error);

  std::unique_ptr<Dialer> dialer_;
  int default_port_;
  Listener& listener_;
  std::vector<std::shared_ptr<Channel>> channels_;
  bool has_told_ = false;
};

}  // namespace keywheel::detail
