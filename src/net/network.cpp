#include "net/network.hpp"

#include "net/wire.hpp"

namespace keywheel::detail {
namespace {

class BlockingConnection final : public Connection {
 public:
  BlockingConnection(Dialer& dialer, const std::string& server, int default_port,
                     std::chrono::milliseconds timeout)
      : context_(*dialer.context),
        wire_(std::make_shared<Wire>(dialer, server)),
        timeout_(timeout) {
    wait("", [&](auto done) {
      wire_->open(default_port, [this, done](std::string_view action, std::error_code error) {
        action_ = action;
        done(error, 0);
      });
    });
  }

  void send(std::string_view bytes) override {
    while (!bytes.empty())
      bytes.remove_prefix(wait("send", [&](auto done) { wire_->write_some(bytes, done); }));
  }

  std::size_t receive(std::span<char> into) override {
    return wait("get a reply",
                [&](auto done) { wire_->read_some(into.data(), into.size(), done); });
  }

 private:
  /// Runs the operation that `start` begins, for at most the timeout.
  template <class Start>
  std::size_t wait(std::string_view action, const Start& start) {
    action_ = action;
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
      if (action.empty()) action_ = wire_->opening_step();
      wire_->close();
      context_.restart();
      context_.run();
      outcome = asio::error::timed_out;
    }
    if (*outcome) throw wire_->failure(action_, *outcome);
    return bytes;
  }

  asio::io_context& context_;
  std::shared_ptr<Wire> wire_;
  std::chrono::milliseconds timeout_;
  std::string_view action_;
};

}  // namespace

Network::Network(ServerOptions options)
    : options_(std::move(options)), dialer_(std::make_shared<Dialer>(options_)) {}

std::unique_ptr<Connection> Network::connect(const std::string& server, int default_port) {
  return std::make_unique<BlockingConnection>(*dialer_, server, default_port, options_.timeout);
}

}  // namespace keywheel::detail
