#pragma once

#include "fence/driver.hpp"
#include "net/sockets.hpp"
#include "proxy/pool.hpp"

namespace keywheel::detail::proxy {

/// Drives one protocol's state machine, with a connection to each server that it uses.
template <class StateMachine>
class BasicUpstream : protected Driver, Sockets::Listener, Sender {
 public:
  BasicUpstream(const BasicUpstream&) = delete;
  BasicUpstream& operator=(const BasicUpstream&) = delete;

  /// Its receiver may hear of it before this returns.
  void submit(Call& call) {
    call.began = worker_.now();
    machine_.submit(call);
    worker_.flush_soon(*this);
  }
  /// Takes up the shard's view.
  void update() {
    machine_.set_options(shard_.view.config->servers);
    sockets_.set_dialing(shard_.view.config->dialing);
    if (machine_.ring() != shard_.view.ring) machine_.set_ring(shard_.view.ring, worker_.now());
    worker_.flush_soon(*this);
  }
  /// Adds what it has under way.
  void report(ShardStats& stats) const {
    for (ServerId id = 0; id < machine_.server_count(); ++id) {
      ServerStats& server = stats.servers[machine_.address(id)];
      const ServerLoad load = machine_.load(id);
      server.in_queue += load.queued;
      server.in_queue_bytes += load.queued_bytes;
      server.out_queue += load.sent;
      server.out_queue_bytes += load.sent_bytes;
      server.server_connections += sockets_.has(id) && sockets_.opening_step(id).empty() ? 1 : 0;
      server.down += machine_.is_down(id) ? 1 : 0;
    }
  }

  [[nodiscard]] StateMachine& machine() noexcept { return machine_; }
  [[nodiscard]] const Topology& ring() const noexcept { return *machine_.ring(); }

 protected:
  /// `arguments` are the machine's, after its options.
  template <class... Arguments>
  BasicUpstream(Shard& shard, int default_port, Arguments... arguments)
      : shard_(shard),
        worker_(shard.worker),
        sockets_(worker_.poller(), shard.view.config->dialing, default_port, *this),
        machine_(*this, shard.view.config->servers, std::move(arguments)...),
        alarm_(worker_.poller(), [this] { worker_.flush_soon(*this); }),
        trim_(worker_.poller(), [this] { sockets_.trim(); }) {}
  ~BasicUpstream() { worker_.forget(*this); }

  void close(ServerId server) override { sockets_.close(server); }
  void hand_over(Command& command, Outcome outcome, std::string_view reply, bool is_error) {
    auto& call = static_cast<Call&>(command);
    while (call.server >= stats_.size())
      stats_.push_back(
          &shard_.stats.servers[machine_.address(static_cast<ServerId>(stats_.size()))]);
    shard_.count(*stats_[call.server], call, outcome, reply, is_error);
    call.receiver->finished(call, outcome, reply);
  }

 private:
  void flush() override {
    const Time now = worker_.now();
    machine_.flush(now);
    // A process that was paused since it woke has only just sent those commands.
    if (const Time later = Poller::Clock::now(); later - now > std::chrono::milliseconds(20)) {
      for (ServerId id = 0; id < machine_.server_count(); ++id) machine_.progressed(id, later);
    }
    if (machine_.wants_ring(now)) {
      machine_.ring_is_being_read();
      shard_.pool.read_store(worker_, [weak = std::weak_ptr(self_)](const std::string& trouble) {
        const auto self = weak.lock();
        if (!self) return;
        (*self)->machine_.ring_was_read((*self)->worker_.now(), trouble);
        (*self)->worker_.flush_soon(**self);
      });
    }
    alarm_.ring_by(machine_.deadline());
    trim_.ring_by(now + std::chrono::seconds(1));
  }
  void send(ServerId server, const std::string& address, std::string_view bytes) override {
    sockets_.send(server, address, bytes);
  }
  [[nodiscard]] std::string_view opening_step(ServerId server) const noexcept override {
    return sockets_.opening_step(server);
  }
  [[nodiscard]] bool is_outdated(ServerId server) const noexcept override {
    return sockets_.is_outdated(server);
  }
  std::size_t received(std::uint32_t server, std::string_view bytes) override {
    worker_.flush_soon(*this);
    return machine_.received(server, bytes, worker_.now());
  }
  void progressed(std::uint32_t server) override { machine_.progressed(server, worker_.now()); }
  void lost(std::uint32_t server, const Error& cause) override {
    worker_.flush_soon(*this);
    machine_.lost(server, cause, worker_.now());
  }

  Shard& shard_;
  Worker& worker_;
  /// By ServerId.
  std::vector<ServerStats*> stats_;
  Sockets sockets_;
  StateMachine machine_;
  Poller::Timer alarm_;
  Poller::Timer trim_;
  /// A read of the store may end after this has gone.
  std::shared_ptr<BasicUpstream*> self_ = std::make_shared<BasicUpstream*>(this);
};

}  // namespace keywheel::detail::proxy
