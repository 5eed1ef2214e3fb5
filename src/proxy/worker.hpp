#pragma once

#include <thread>
#include <unordered_map>

#include "net/poller.hpp"
#include "proxy/request.hpp"
#include "proxy/shard.hpp"

namespace keywheel::detail::proxy {

/// Something that collects commands during a turn of the loop, and sends them at its end.
class Sender {
 public:
  virtual void flush() = 0;

 protected:
  ~Sender() = default;

 private:
  friend class Worker;
  bool is_listed_ = false;
};

/// A thread that serves some of the clients, and shares nothing with the others. Only `post` and
/// `stop` may be called from another.
class Worker {
 public:
  Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  void post(Inbox::Work work) { poller_.inbox()->post(std::move(work)); }
  /// Returns once its thread has ended, and its clients are gone.
  void stop();

  [[nodiscard]] Poller& poller() noexcept { return poller_; }
  [[nodiscard]] Time now() const noexcept { return poller_.now(); }

  Shard& adopt(std::unique_ptr<Shard> shard);
  void adopt(std::unique_ptr<Session> session);
  /// Destroys it, unless it may still have work. Returns whether it did.
  [[nodiscard]] bool drop(const Shard& shard);
  /// Closes each client that is between requests and has been quiet for so long.
  void dismiss_idle(std::chrono::milliseconds quiet);

  /// Runs it before anything more is sent, and outside any Machine.
  void defer(std::function<void()> work) { deferred_.push_back(std::move(work)); }
  void flush_soon(Sender& sender) {
    if (!std::exchange(sender.is_listed_, true)) senders_.push_back(&sender);
  }
  void forget(const Sender& sender) { std::erase(senders_, &sender); }

 private:
  friend class Session;

  void run();
  void gather();
  void send_commands();
  void send_replies();
  [[nodiscard]] Request& new_request();
  void recycle(Request& request) noexcept;
  void hold(Session& session);
  void release_held();

  Poller poller_;
  bool is_stopping_ = false;
  std::vector<std::unique_ptr<Shard>> shards_;
  std::unordered_map<const Session*, std::unique_ptr<Session>> sessions_;
  std::vector<std::unique_ptr<Request>> spare_requests_;

  std::vector<std::function<void()>> deferred_;
  std::vector<Sender*> senders_;
  /// Sessions that have something to do, and those in hand.
  std::vector<Session*> touched_;
  std::vector<Session*> serving_;
  /// Those that hold replies back until the rest of a pipeline's have come.
  std::vector<Session*> held_;
  Poller::Timer release_;

  // For `gather`.
  /// Reads that have brought requests since it last looked.
  std::size_t arrivals_ = 0;
  /// About how many clients have just been answered, and have not asked again.
  std::size_t expected_ = 0;
  Time last_answered_{};

  // Lent to each session in turn, so that an idle one needs no buffer.
  std::vector<char> input_;
  std::string output_;

  std::thread thread_;
};

}  // namespace keywheel::detail::proxy
