#pragma once

#include <atomic>
#include <list>

#include "proxy/memcached/upstream.hpp"
#include "wire/memcached/request.hpp"

namespace keywheel::detail::proxy {

/// Passes a `flush_all` with a delay on to the servers that join before it is due. They would
/// otherwise keep the copies that a move gives them.
class DelayedFlush final : Receiver {
 public:
  DelayedFlush(MemcachedUpstream& upstream, Pool& pool);

  /// It is going to every server. As in memcached, it replaces any earlier one.
  void note(const memcached::ClientRequest& flush);
  /// `before` is what Machine::servers gave before the ring changed.
  void tell_joiners(const std::vector<ServerId>& before);

 private:
  struct Order : Call {
    std::string line;
  };

  void finished(Call& call, Outcome outcome, std::string_view reply) override;

  MemcachedUpstream& upstream_;
  std::atomic<std::int64_t>& due_;
  std::list<Order> orders_;
};

}  // namespace keywheel::detail::proxy
