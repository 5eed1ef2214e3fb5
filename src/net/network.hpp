#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <keywheel/server_options.hpp>

namespace keywheel::detail {

struct Dialer;

/// A stream to a server. Calls wait for at most the timeout, and throw ErrorCode::unavailable,
/// naming the server. After that it is of no further use.
class Connection {
 public:
  virtual ~Connection() = default;
  virtual void send(std::string_view bytes) = 0;
  /// At least one byte.
  [[nodiscard]] virtual std::size_t receive(std::span<char> buffer) = 0;
};

/// Makes connections. It and they are for one thread at a time, and it must outlive them.
class Network {
 public:
  /// Throws Error if a TLS file cannot be used.
  explicit Network(ServerOptions options);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  [[nodiscard]] const ServerOptions& options() const noexcept { return options_; }
  /// A certificate that cannot be verified is ErrorCode::denied.
  [[nodiscard]] std::unique_ptr<Connection> connect(const std::string& server, int default_port);

 private:
  ServerOptions options_;
  std::shared_ptr<Dialer> dialer_;
};

}  // namespace keywheel::detail
