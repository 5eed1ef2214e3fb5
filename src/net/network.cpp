// Asio is slow to compile, so no other file includes it.

#include "net/network.hpp"

#include <optional>

#include <asio/connect.hpp>
#include <asio/generic/stream_protocol.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/local/stream_protocol.hpp>
#include <asio/ssl.hpp>
#include <asio/write.hpp>

#include <keywheel/error.hpp>

#include "schemes/host_port.hpp"
#include "store/environment.hpp"

namespace keywheel {

ServerOptions ServerOptions::from_environment() {
  const std::string tls = detail::environment("KEYWHEEL_SERVER_TLS");
  if (!tls.empty() && tls != "0" && tls != "1")
    throw Error(ErrorCode::invalid, "KEYWHEEL_SERVER_TLS must be 1 or 0");
  return {.timeout =
              detail::seconds_from_environment("KEYWHEEL_SERVER_TIMEOUT", ServerOptions{}.timeout),
          .user = detail::environment("KEYWHEEL_SERVER_USER"),
          .password = detail::secret_from_environment("KEYWHEEL_SERVER_PASSWORD"),
          .tls = tls == "1",
          .ca_file = detail::environment("KEYWHEEL_SERVER_CA"),
          .certificate_file = detail::environment("KEYWHEEL_SERVER_CERT"),
          .key_file = detail::environment("KEYWHEEL_SERVER_KEY")};
}

namespace detail {
namespace {

using Socket = asio::generic::stream_protocol::socket;
using Endpoints = std::vector<asio::generic::stream_protocol::endpoint>;

class AsioConnection final : public Connection {
 public:
  AsioConnection(asio::io_context& context, std::string server, std::chrono::milliseconds timeout)
      : context_(context), server_(std::move(server)), timeout_(timeout), socket_(context) {}

  void open(const Endpoints& endpoints) {
    wait("connect", [&](auto done) {
      asio::async_connect(socket_, endpoints,
                          [done](std::error_code error, const auto&) { done(error, 0); });
    });
    std::error_code not_tcp;
    std::ignore = socket_.set_option(asio::ip::tcp::no_delay(true), not_tcp);
  }

  void start_tls(asio::ssl::context& settings, const std::string& host) {
    tls_.emplace(socket_, settings);
    tls_->set_verify_mode(asio::ssl::verify_peer);
    tls_->set_verify_callback(asio::ssl::host_name_verification(host));
    SSL_set_tlsext_host_name(tls_->native_handle(), host.c_str());
    wait("set up TLS", [&](auto done) {
      tls_->async_handshake(asio::ssl::stream_base::client,
                            [done](std::error_code error) { done(error, 0); });
    });
  }

  void send(std::string_view bytes) override {
    while (!bytes.empty()) {
      const auto buffer = asio::buffer(bytes.data(), bytes.size());
      bytes.remove_prefix(wait("send", [&](auto done) {
        tls_ ? tls_->async_write_some(buffer, done) : socket_.async_write_some(buffer, done);
      }));
    }
  }

  std::size_t receive(std::span<char> into) override {
    const auto buffer = asio::buffer(into.data(), into.size());
    return wait("get a reply", [&](auto done) {
      tls_ ? tls_->async_read_some(buffer, done) : socket_.async_read_some(buffer, done);
    });
  }

 private:
  /// Runs the operation that `start` begins, for at most the timeout.
  template <class Start>
  std::size_t wait(std::string_view action, const Start& start) {
    std::optional<std::error_code> outcome;
    std::size_t bytes = 0;
    start([&](std::error_code error, std::size_t count) {
      outcome = error;
      bytes = count;
    });
    context_.restart();
    context_.run_for(timeout_);
    // A process that was paused may be past its time with the answer waiting.
    if (!outcome) context_.poll();
    if (!outcome) {
      socket_.close();
      context_.restart();
      context_.run();
      outcome = asio::error::timed_out;
    }
    if (!*outcome) return bytes;
    const bool denied = outcome->category() == asio::error::get_ssl_category();
    throw Error(
        denied ? ErrorCode::denied : ErrorCode::unavailable,
        server_ + ": cannot " + std::string(action) + ": " +
            (*outcome == asio::error::eof ? "it closed the connection" : outcome->message()));
  }

  asio::io_context& context_;
  std::string server_;
  std::chrono::milliseconds timeout_;
  Socket socket_;
  std::optional<asio::ssl::stream<Socket&>> tls_;
};

asio::ssl::context tls_settings(const ServerOptions& options) {
  asio::ssl::context settings(asio::ssl::context::tls_client);
  const auto load = [](const std::filesystem::path& file, const auto& step) {
    try {
      if (!file.empty()) step(file.string());
    } catch (const std::system_error& error) {
      throw Error(ErrorCode::invalid,
                  file.string() + ": cannot use it for TLS: " + error.code().message());
    }
  };
  if (options.ca_file.empty()) settings.set_default_verify_paths();
  load(options.ca_file, [&](const std::string& file) { settings.load_verify_file(file); });
  load(options.certificate_file,
       [&](const std::string& file) { settings.use_certificate_chain_file(file); });
  load(options.key_file, [&](const std::string& file) {
    settings.use_private_key_file(file, asio::ssl::context::pem);
  });
  return settings;
}

}  // namespace

struct Network::State {
  asio::io_context context{1};
  std::optional<asio::ssl::context> tls;
};

Network::Network(ServerOptions options)
    : options_(std::move(options)), state_(std::make_unique<State>()) {
  if (options_.tls || !options_.ca_file.empty() || !options_.certificate_file.empty() ||
      !options_.key_file.empty()) {
    state_->tls = tls_settings(options_);
  }
}

Network::~Network() = default;

std::unique_ptr<Connection> Network::connect(const std::string& server, int default_port) {
  auto connection = std::make_unique<AsioConnection>(state_->context, server, options_.timeout);
  try {
    const std::size_t path = server.starts_with("unix:") ? server.find(':') + 1 : 0;
    if (server[path] == '/') {
      connection->open({asio::local::stream_protocol::endpoint(server.substr(path))});
      return connection;
    }
    const HostPort address(server);
    const std::string host(address.bare_host());
    const std::string port =
        address.port.empty() ? std::to_string(default_port) : std::string(address.port);
    Endpoints endpoints;
    for (const auto& found : asio::ip::tcp::resolver(state_->context).resolve(host, port))
      endpoints.emplace_back(found.endpoint());
    connection->open(endpoints);
    if (state_->tls) connection->start_tls(*state_->tls, host);
    return connection;
  } catch (const std::system_error& error) {
    throw Error(ErrorCode::unavailable, server + ": cannot connect: " + error.code().message());
  }
}

}  // namespace detail
}  // namespace keywheel
