#include "proxy/memcached/delayed_flush.hpp"

#include <fmt/format.h>

#include "proxy/log.hpp"
#include "proxy/pool.hpp"

namespace keywheel::detail::proxy {

DelayedFlush::DelayedFlush(MemcachedUpstream& upstream, Pool& pool)
    : upstream_(upstream), due_(pool.flush_due()) {}

void DelayedFlush::note(const memcached::ClientRequest& flush) {
  const bool has_delay = flush.words.size() > (flush.access.has_noreply ? 2U : 1U);
  const auto delay = has_delay ? memcached::number_in<std::int32_t>(flush.words[1]) : 0;
  if (delay) due_ = *delay > memcached::most_relative_expiry ? *delay : std::time(nullptr) + *delay;
}

void DelayedFlush::tell_joiners(const std::vector<ServerId>& before) {
  const std::int64_t now = std::time(nullptr);
  const std::int64_t delay = due_ - now;
  if (delay <= 0) return;
  for (const ServerId server : upstream_.machine().servers()) {
    if (std::ranges::binary_search(before, server)) continue;
    Order& order = orders_.emplace_back();
    order.line = fmt::format("flush_all {}\r\n", memcached::expiry_argument(delay, now));
    order.bytes = order.line;
    order.server = server;
    order.receiver = this;
    upstream_.submit(order);
  }
}

void DelayedFlush::finished(Call& call, Outcome outcome, std::string_view reply) {
  if (outcome != Outcome::answered || memcached::is_error(reply))
    log(Level::warning,
        fmt::format("{} has joined, and did not take a delayed flush_all: {}",
                    upstream_.machine().address(call.server), reply.substr(0, reply.find('\r'))));
  orders_.remove_if([&](const Order& order) { return &order == &call; });
}

}  // namespace keywheel::detail::proxy
