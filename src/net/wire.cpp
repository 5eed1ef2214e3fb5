#include "net/wire.hpp"

#include <thread>
#include <utility>

#include <asio/connect.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/local/stream_protocol.hpp>
#include <asio/post.hpp>

#include "schemes/host_port.hpp"

namespace keywheel::detail {
namespace {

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

Dialer::Dialer(const ServerOptions& options) {
  if (options.tls || !options.ca_file.empty() || !options.certificate_file.empty() ||
      !options.key_file.empty())
    tls = tls_settings(options);
}

Error Wire::failure(std::string_view action, std::error_code error) const {
  const bool denied = error.category() == asio::error::get_ssl_category();
  return {denied ? ErrorCode::denied : ErrorCode::unavailable,
          server_ + ": cannot " + std::string(action) + ": " +
              (error == asio::error::eof ? "it closed the connection" : error.message())};
}

void Wire::close() {
  is_closed_ = true;
  opened_ = nullptr;
  looking_up_.reset();
  std::error_code ignored;
  std::ignore = socket_.close(ignored);
}

void Wire::finish_opening(std::error_code error) {
  if (!is_closed_) std::exchange(opened_, nullptr)(std::exchange(step_, {}), error);
}

void Wire::open(int default_port, Opened opened) {
  opened_ = std::move(opened);
  step_ = "connect";
  try {
    const std::size_t path = server_.starts_with("unix:") ? server_.find(':') + 1 : 0;
    if (server_[path] == '/')
      return connect({asio::local::stream_protocol::endpoint(server_.substr(path))}, "");
    const HostPort address(server_);
    const std::string host(address.bare_host());
    const std::uint32_t port = address.port.empty() ? default_port : address.port_number();
    if (port > UINT16_MAX) throw std::system_error(asio::error::invalid_argument);
    std::error_code is_name;
    const asio::ip::address number = asio::ip::make_address(host, is_name);
    is_name ? look_up(host, std::to_string(port))
            : connect({asio::ip::tcp::endpoint(number, static_cast<std::uint16_t>(port))}, host);
  } catch (const std::system_error& error) {
    asio::post(*dialer_.context,
               [self = shared_from_this(), code = error.code()] { self->finish_opening(code); });
  }
}

void Wire::look_up(const std::string& host, const std::string& port) {
  step_ = "look up its name";
  looking_up_.emplace(dialer_.context->get_executor());
  // The system's resolver cannot be cancelled, and Asio's would make every other name wait behind
  // it.
  std::thread([context = dialer_.context, wire = weak_from_this(), host, port] {
    asio::io_context own;
    std::error_code error;
    Endpoints endpoints;
    for (const auto& found : asio::ip::tcp::resolver(own).resolve(host, port, error))
      endpoints.emplace_back(found.endpoint());
    asio::post(*context, [wire, host, error, endpoints] {
      const std::shared_ptr<Wire> self = wire.lock();
      if (!self || self->is_closed_) return;
      self->looking_up_.reset();
      error ? self->finish_opening(error) : self->connect(endpoints, host);
    });
  }).detach();
}

void Wire::connect(const Endpoints& endpoints, const std::string& host) {
  step_ = "connect";
  asio::async_connect(
      socket_, endpoints, [self = shared_from_this(), host](std::error_code error, const auto&) {
        if (error || self->is_closed_) return self->finish_opening(error);
        std::error_code not_tcp;
        std::ignore = self->socket_.set_option(asio::ip::tcp::no_delay(true), not_tcp);
        self->dialer_.tls && !host.empty() ? self->start_tls(host) : self->finish_opening({});
      });
}

void Wire::start_tls(const std::string& host) {
  step_ = "set up TLS";
  tls_.emplace(socket_, *dialer_.tls);
  tls_->set_verify_mode(asio::ssl::verify_peer);
  tls_->set_verify_callback(asio::ssl::host_name_verification(host));
  SSL_set_tlsext_host_name(tls_->native_handle(), host.c_str());
  tls_->async_handshake(
      asio::ssl::stream_base::client,
      [self = shared_from_this()](std::error_code error) { self->finish_opening(error); });
}

}  // namespace keywheel::detail
