#pragma once

#include <deque>
#include <list>
#include <unordered_map>

#include <keywheel/server_options.hpp>

#include "fence/driver.hpp"
#include "fence/memcached/batch.hpp"
#include "fence/topology.hpp"
#include "wire/memcached/protocol.hpp"

namespace keywheel::detail::memcached {

/// The proxy's side of the protocol for memcached that docs/architecture.md describes. It is driven
/// as Redis's Machine is, and its members of the same names mean the same. It always probes.
///
/// A Command has at most one key. A retrieval's `bytes` are the line up to the keys, and its reply
/// is that key's item or nothing. Any other's are a whole request. One sender's commands on a key
/// take effect in the order submitted, and none is run twice.
///
/// machine.cpp has routing and failures, fence.cpp the epochs, and jobs.cpp the keys that move.
class Machine {
 public:
  /// `unix_time` gives seconds.
  Machine(Driver& driver, ServerOptions options, std::shared_ptr<const Topology> ring, Time now,
          std::int64_t (*unix_time)());

  // After any of these events, call `flush`.

  /// With no key, it goes to its `server`, and is answered whatever the epoch there.
  void submit(Command& command);
  void set_ring(std::shared_ptr<const Topology> ring, Time now);
  void set_options(ServerOptions options) { options_ = std::move(options); }
  void ring_is_being_read() noexcept { ++reads_begun_; }
  void ring_was_read(Time now, std::string_view trouble = {});
  [[nodiscard]] std::size_t received(ServerId server, std::string_view bytes, Time now);
  void progressed(ServerId server, Time now) noexcept { lanes_[server].heard = now; }
  void lost(ServerId server, const Error& cause, Time now);

  void flush(Time now);
  [[nodiscard]] Time deadline() const noexcept;
  [[nodiscard]] bool wants_ring(Time /*now*/) const noexcept {
    return reads_wanted_ > reads_begun_ && reads_ended_ == reads_begun_;
  }
  [[nodiscard]] const std::shared_ptr<const Topology>& ring() const noexcept { return ring_; }
  /// Those that may hold a key that is in use, each once and in order.
  [[nodiscard]] std::vector<ServerId> servers() const;
  [[nodiscard]] ServerId server_count() const noexcept {
    return static_cast<ServerId>(lanes_.size());
  }
  [[nodiscard]] const std::string& address(ServerId server) const noexcept {
    return lanes_[server].address;
  }
  [[nodiscard]] bool is_down(ServerId server) const noexcept {
    return !lanes_[server].down.empty();
  }
  [[nodiscard]] ServerLoad load(ServerId server) const noexcept;

 private:
  using Ring = std::shared_ptr<const Topology>;

  /// A command that takes several steps, as its key is moving or it ran late. The Job itself is the
  /// step that is under way.
  struct Job : Command {
    enum class Step : std::uint8_t {
      // A read tries the target, the source, and then the target again.
      peek,
      read_source,
      // The rest wait until the servers are in this epoch,
      fence,
      // bring the key to its target, and delete the old copy,
      probe_source,
      reserve,
      look,
      fetch,
      fill,
      erase_source,
      // and then run there, again if a placeholder was in the way.
      run,
      probe,
      // A late write's key is dropped from each server that may have it.
      drop,
      // With no client: it deletes what no client should find.
      discard,
    };

    Command* client = nullptr;
    Step step = Step::peek;
    /// The one that its steps are planned for.
    Ring ring;
    ServerId source = 0;
    ServerId target = 0;
    Time deadline{};
    int tries = 0;
    /// What runs is another form of the client's request.
    bool is_rewritten = false;
    /// The id of the item that was last seen on the target, and on which of its connections.
    std::uint64_t cas = 0;
    std::uint64_t connection = 0;
    std::string text;
    /// What the client is told if the next steps bear it out.
    std::string reply;
    Outcome outcome = Outcome::answered;
    std::vector<ServerId> to_drop;
    std::string own_key;
    std::string_view key;
  };

  /// One sender's commands on one key, while the first of them may yet need more steps.
  struct Chain {
    std::size_t running = 0;
    std::list<Command*> waiting;
  };

  struct Lane {
    ServerId id;
    std::string address;
    std::uint64_t cas_shift;
    bool is_member = false;
    Queue queue{};
    Batch batch{};
    /// What the batch in flight was routed by; null if there is none.
    Ring sent_in{};
    /// What the server said behind its last batch.
    std::string epoch{};
    std::uint64_t epoch_cas = 0;
    /// The replies, while they wait for the read of the store that has this number.
    std::string held{};
    std::uint64_t held_for = 0;
    /// No batch of an earlier ring can pass there for a current one.
    bool is_fenced = false;
    std::vector<Job*> fencing{};
    /// The CAS id of an epoch that may be replaced by this ring's; 0 for none.
    std::uint64_t raisable = 0;
    /// Counts those that have ended. A CAS id means nothing after a restart.
    std::uint64_t connection = 0;
    bool is_connected = false;
    Time heard{};
    std::uint32_t failures = 0;
    /// Why its commands fail at once; empty if they do not.
    std::string down{};
    Time next_probe = Time::max();
  };

  [[nodiscard]] ServerId source_of(std::string_view key) const noexcept {
    return sources_[ring_->change.from().locate(key)];
  }
  [[nodiscard]] ServerId target_of(std::string_view key) const noexcept {
    return targets_[ring_->change.to().locate(key)];
  }
  [[nodiscard]] static std::uint64_t cas_shift(const Lane& lane, const Topology& ring) noexcept {
    return ring.epoch.number() > 0 ? lane.cas_shift : 0;
  }

  // machine.cpp

  void find_lanes();
  /// Makes its sender's later commands on its key wait for it.
  void chain(Command& command);
  void release_chains();
  void route(Command& command);
  void enqueue(Command& command, ServerId server);
  /// For a command or a step.
  void failed(Command& command, Outcome outcome, std::string_view cause);
  void finish(Command& command, Outcome outcome, std::string_view reply);
  [[nodiscard]] Time next_send(const Lane& lane) const noexcept;
  void send(Lane& lane);
  void time_out(Lane& lane);
  void disconnect(Lane& lane);
  void set_down(Lane& lane, std::string_view cause);
  void fail_all(Lane& lane, std::string_view cause, bool may_have_run);
  /// With `is_final`, the server is down without a second chance.
  void fail(Lane& lane, const Error& cause, bool is_final);

  // fence.cpp. `bytes` are the replies to a whole batch, and `then` is the ring that it was sent
  // in.

  void write_raise(Lane& lane);
  void write_check(Lane& lane);
  /// Throws Error.
  static void read_check(Lane& lane, std::string_view bytes);
  [[nodiscard]] Epoch::Standing standing(const Lane& lane, const Topology& ring) const;
  void judge(Lane& lane, std::string_view bytes);
  void judge_held(Lane& lane, std::string_view trouble);
  void set_fenced(Lane& lane);
  void deliver(Lane& lane, std::string_view bytes, bool is_late);
  /// Whether that server has owned the key in every ring since.
  [[nodiscard]] bool has_stayed(std::string_view key, const Lane& lane, const Topology& then) const;
  void answer(Command& command, Lane& lane, const Topology& then, std::string_view reply);
  void ran_late(Command& command, const Lane& lane, std::string_view reply);

  // jobs.cpp

  [[nodiscard]] Job& new_job(Command* client, std::string_view key);
  /// Returns its client, which has yet to be finished.
  Command* retire(Job& job);
  void end(Job& job, std::string_view reply);
  /// `outcome` is its step's.
  void give_up(Job& job, Outcome outcome, std::string_view cause);
  /// For one whose step has had no effect that matters.
  void replan(Job& job);
  void send_step(Job& job, Job::Step step, ServerId server);
  /// `value` has its line end.
  void ask(Job& job, Job::Step step, ServerId server, std::string_view verb,
           std::string_view arguments, std::string_view value = {});
  void ask_as_client(Job& job, Job::Step step, ServerId server);
  void discard(ServerId server, std::string_view key, std::uint64_t cas);
  /// For one that a client's request has met, and so may have changed.
  void clear_placeholder(ServerId server, std::string_view key);
  void begin(Job& job);
  void fence(Job& job);
  void run(Job& job);
  void advance(Job& job, std::string_view reply);
  void advance_read(Job& job, std::string_view reply);
  void advance_pull(Job& job, const MetaReply& item, std::string_view reply);
  void advance_run(Job& job, std::string_view reply);
  void advance_probe(Job& job, const MetaReply& item);
  void step_ran_late(Job& job, std::string_view reply);
  /// For a write that ran on a server which may no longer have owned its key.
  void undo(Job& job, ServerId server, std::string_view reply);
  void drop_next(Job& job);

  Driver& driver_;
  ServerOptions options_;
  std::int64_t (*unix_time_)();
  Time now_;
  Ring ring_;
  /// By node.
  std::vector<ServerId> sources_;
  std::vector<ServerId> targets_;
  Time raise_at_{};
  /// The epoch before this one, if no key has moved since.
  std::string ended_epoch_;
  std::deque<Lane> lanes_;
  std::uint64_t reads_wanted_ = 0;
  std::uint64_t reads_begun_ = 0;
  std::uint64_t reads_ended_ = 0;

  /// By a hash of the sender and the key.
  std::unordered_map<std::uint64_t, Chain> chains_;
  /// Those that have nothing running.
  std::vector<std::uint64_t> released_;
  std::deque<Job> jobs_;
  std::vector<Job*> spare_jobs_;
  std::vector<Command*> sending_;
  std::string out_;
  std::string scratch_;
};

}  // namespace keywheel::detail::memcached
