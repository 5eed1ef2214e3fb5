#pragma once

#include <ctime>

#include "fence/memcached/machine.hpp"
#include "proxy/upstream.hpp"
#include "schemes/host_port.hpp"
#include "wire/memcached/request.hpp"

namespace keywheel::detail::proxy {

class MemcachedUpstream final : public BasicUpstream<memcached::Machine> {
 public:
  explicit MemcachedUpstream(Shard& shard)
      : BasicUpstream(
            shard, memcached_port, shard.view.ring, shard.worker.now(),
            +[]() -> std::int64_t { return std::time(nullptr); }),
        owner_(shard) {}

 private:
  void finished(Command& command, Outcome outcome, std::string_view reply) override {
    hand_over(command, outcome, reply, memcached::is_error(reply));
  }
  void failed(ServerId server, const Error& cause, std::uint32_t count) override {
    owner_.count_failure(machine().address(server), cause, count, /*may_eject=*/true);
  }
  void judged(ServerId server, std::string_view cause) override {
    owner_.judged(machine().address(server), cause);
  }

  Shard& owner_;
};

}  // namespace keywheel::detail::proxy
