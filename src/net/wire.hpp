#pragma once

// Asio is slow to compile, so only the files that make connections include this.

#include <functional>
#include <memory>
#include <optional>

#include <asio/generic/stream_protocol.hpp>
#include <asio/ssl.hpp>

#include <keywheel/error.hpp>
#include <keywheel/server_options.hpp>

namespace keywheel::detail {

/// What one thread's connections share.
struct Dialer {
  /// Throws Error if a TLS file cannot be used.
  explicit Dialer(const ServerOptions& options);

  /// A name may still be being looked up, on a thread of its own, when the rest is gone.
  std::shared_ptr<asio::io_context> context = std::make_shared<asio::io_context>(1);
  std::optional<asio::ssl::context> tls;
};

/// A stream to a server, over TCP, TLS or a Unix socket. Nothing waits: handlers run in the
/// Dialer's context, and must hold the Wire alive.
class Wire : public std::enable_shared_from_this<Wire> {
 public:
  using Opened = std::function<void(std::string_view action, std::error_code)>;

  Wire(Dialer& dialer, std::string server)
      : dialer_(dialer), server_(std::move(server)), socket_(*dialer.context) {}

  /// Looks its name up afresh. `opened` is told what failed, if anything; or nothing after close().
  void open(int default_port, Opened opened);
  void close();
  [[nodiscard]] bool is_closed() const noexcept { return is_closed_; }

  template <class Handler>
  void write_some(std::string_view bytes, Handler&& handler) {
    const auto buffer = asio::buffer(bytes.data(), bytes.size());
    tls_ ? tls_->async_write_some(buffer, std::forward<Handler>(handler))
         : socket_.async_write_some(buffer, std::forward<Handler>(handler));
  }
  template <class Handler>
  void read_some(char* into, std::size_t size, Handler&& handler) {
    const auto buffer = asio::buffer(into, size);
    tls_ ? tls_->async_read_some(buffer, std::forward<Handler>(handler))
         : socket_.async_read_some(buffer, std::forward<Handler>(handler));
  }

  /// A certificate that cannot be verified is ErrorCode::denied, and all else unavailable.
  [[nodiscard]] Error failure(std::string_view action, std::error_code error) const;
  /// What `open` is waiting for; empty once it is not.
  [[nodiscard]] std::string_view opening_step() const noexcept { return step_; }

 private:
  using Socket = asio::generic::stream_protocol::socket;
  using Endpoints = std::vector<asio::generic::stream_protocol::endpoint>;

  void look_up(const std::string& host, const std::string& port);
  /// With no `host`, there is no TLS.
  void connect(const Endpoints& endpoints, const std::string& host);
  void start_tls(const std::string& host);
  void finish_opening(std::error_code error);

  Dialer& dialer_;
  std::string server_;
  Socket socket_;
  std::optional<asio::ssl::stream<Socket&>> tls_;
  Opened opened_;
  std::string_view step_;
  /// Keeps the context running while another thread looks the name up.
  std::optional<asio::executor_work_guard<asio::io_context::executor_type>> looking_up_;
  bool is_closed_ = false;
};

}  // namespace keywheel::detail
