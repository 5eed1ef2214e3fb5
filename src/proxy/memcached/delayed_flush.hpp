#pragma once

#include <list>

#include "proxy/memcached/upstream.hpp"

namespace keywheel::detail::proxy {

/// Passes a `flush_all` with a delay on to the servers that join before it is due. They would
/// otherwise keep the copies that a move gives them.
class DelayedFlush final : Receiver {
 public:
  explicit DelayedFlush(MemcachedUpstream& upstream) : upstream_(upstream) {}

  /// `line` has gone to every server. As in memcached, it replaces any earlier one.
  void note(std::string_view line);
  /// `before` is what Machine::servers gave before the ring changed.
  void tell_joiners(const std::vector<ServerId>& before);

 private:
  struct Order : Call {
    std::string line;
  };

  void finished(Call& call, Outcome outcome, std::string_view reply) override;

  MemcachedUpstream& upstream_;
  /// In Unix seconds.
  std::int64_t due_ = 0;
  std::list<Order> orders_;
};

}  // namespace keywheel::detail::proxy
