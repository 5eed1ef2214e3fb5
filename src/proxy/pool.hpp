#pragma once

#include <span>

#include "proxy/load/page.hpp"
#include "proxy/report.hpp"
#include "proxy/ring_source.hpp"
#include "proxy/worker.hpp"

namespace keywheel::detail::proxy {

/// What a pool's shards have in common. It lives on the main thread, and posts them each change.
/// Before it goes, the workers must have stopped, or `wind_down` must have succeeded.
class Pool {
 public:
  /// A config that has been checked, and can no longer fail.
  struct Prepared {
    std::shared_ptr<const PoolConfig> config;
    std::shared_ptr<RingSource> source;

    [[nodiscard]] bool is_memcached() const {
      return source->ring()->change.to().cluster().backend == "memcached";
    }
    /// As Port::Handlers::identity.
    [[nodiscard]] std::vector<std::string> identity() const;
  };

  Pool(Poller& poller, std::span<const std::unique_ptr<Worker>> workers);

  /// Changes nothing. Throws Error if there is no ring, or the config would move keys.
  [[nodiscard]] Prepared prepare(PoolConfig config);
  void apply(Prepared prepared);
  [[nodiscard]] const Prepared& current() const noexcept { return current_; }

  void admit(Descriptor client, std::size_t worker);
  void count_refusal() noexcept { ++refused_; }
  [[nodiscard]] std::size_t clients() const noexcept { return clients_; }
  /// These two wait for the workers, and give nothing if one has not answered by the deadline.
  [[nodiscard]] std::optional<PoolReport> report(Time deadline);
  [[nodiscard]] std::optional<LoadPage> sampled_load(Time deadline);
  /// For one that gets no more clients. Closes its connections if the last has left, and returns
  /// whether the workers have done with it.
  [[nodiscard]] bool wind_down(Time deadline);

  // These may be called from any thread.

  [[nodiscard]] std::size_t worker_count() const noexcept { return workers_.size(); }
  void client_left() noexcept { --clients_; }
  /// When the last `flush_all` to memcached takes effect, in Unix seconds.
  [[nodiscard]] std::atomic<std::int64_t>& flush_due() noexcept { return flush_due_; }
  /// Calls `then` on the worker, once its shard has any ring that a fresh read finds.
  void read_store(Worker& worker, const RingSource::AfterRead& then);
  /// The server has failed often enough for auto_eject_hosts.
  void eject(const std::string& address);
  /// Runs it on each shard's own thread.
  void for_each_shard(const std::function<void(Shard&)>& work);

 private:
  struct Ejection {
    Time until;
    std::int64_t unix_microseconds;
  };

  /// Tells the shards, if their view has changed.
  void publish();
  [[nodiscard]] std::shared_ptr<const Topology> without_ejected(
      std::shared_ptr<const Topology> ring);
  void note(std::string_view text) const;
  /// Calls `question` on each worker's thread, with its number. Nothing if one is late.
  template <class Answer>
  [[nodiscard]] std::optional<std::vector<Answer>> ask_workers(
      const std::function<Answer(std::size_t)>& question, Time deadline);
  /// Runs it on the main thread, unless the pool has gone by then.
  [[nodiscard]] Inbox::Work while_alive(Inbox::Work work) const;

  Poller& poller_;
  std::span<const std::unique_ptr<Worker>> workers_;
  /// One for each worker, which alone touches it.
  std::vector<Shard*> shards_;
  std::shared_ptr<int> lifetime_ = std::make_shared<int>();
  Prepared current_;
  PoolView published_;
  /// What that was made from.
  std::shared_ptr<const Topology> followed_;
  std::vector<std::string> left_out_;

  std::map<std::string, Ejection> ejections_;
  Poller::Timer ejection_ends_;
  std::uint64_t ejection_count_ = 0;
  std::atomic<std::size_t> clients_ = 0;
  std::atomic<std::int64_t> flush_due_ = 0;
  std::uint64_t accepted_ = 0;
  std::uint64_t refused_ = 0;
};

}  // namespace keywheel::detail::proxy
