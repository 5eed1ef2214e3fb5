#include "proxy/memcached/delayed_flush.hpp"

#include <fmt/format.h>

#include "proxy/log.hpp"

namespace keywheel::detail::proxy {

void DelayedFlush::note(std::string_view line) {
  std::vector<std::string_view> words;
  memcached::split_words(line.substr(0, line.find('\r')), words);
  const auto delay = words.size() > 1 ? memcached::number_in<std::int32_t>(words[1]) : 0;
  if (delay) due_ = *delay > memcached::most_relative_expiry ? *delay : std::time(nullptr) + *delay;
}

void DelayedFlush::tell_joiners(const std::vector<ServerId>& before) {
  const std::int64_t now = std::time(nullptr);
  if (due_ <= now) return;
  for (const ServerId server : upstream_.machine().servers()) {
    if (std::ranges::binary_search(before, server)) continue;
    Order& order = orders_.emplace_back();
    order.line = fmt::format("flush_all {}\r\n", memcached::expiry_argument(due_ - now, now));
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
