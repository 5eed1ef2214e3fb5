#pragma once

#include "proxy/memcached/delayed_flush.hpp"
#include "wire/memcached/request.hpp"

namespace keywheel::detail::proxy {

/// What one worker's clients of a memcached pool share.
class MemcachedShard final : public Shard {
 public:
  MemcachedShard(Worker& its_worker, Pool& its_pool, PoolView first)
      : Shard(its_worker, its_pool, std::move(first)),
        upstream(*this),
        delayed_flush(upstream, its_pool) {}

  [[nodiscard]] std::unique_ptr<Session> welcome(Descriptor client) override;
  void update(PoolView next) override {
    view = std::move(next);
    const std::vector<ServerId> before = upstream.machine().servers();
    upstream.update();
    delayed_flush.tell_joiners(before);
  }
  [[nodiscard]] ShardStats report() const override {
    ShardStats now = stats;
    upstream.report(now);
    return now;
  }
  /// `name` is a constant, and so is known by where it is.
  [[nodiscard]] Tally* tally(std::string_view name) {
    if (name.empty()) return nullptr;
    for (const auto& [place, found] : tallies_) {
      if (place == name.data()) return found;
    }
    return tallies_.emplace_back(name.data(), &stats.commands[std::string(name)]).second;
  }

  MemcachedUpstream upstream;
  DelayedFlush delayed_flush;
  /// The one that a session has in hand.
  memcached::ClientRequest request;

 private:
  std::vector<std::pair<const char*, Tally*>> tallies_;
};

}  // namespace keywheel::detail::proxy
