#include "move/memcached/copier.hpp"

#include <fmt/core.h>

namespace keywheel::detail::memcached {

void Copier::copy(Words keys) {
  source_.ask_each("mg", keys, "v f t c u", [&](std::string_view key, std::string_view line) {
    // A key from the binary protocol can be too long to name in this one.
    if (line.starts_with("CLIENT_ERROR"))
      return run_.failed({source_.address(), 0, std::string(key), std::string(line)});
    const MetaReply item = source_.checked(line);
    if (item.code == MetaReply::Code::value) add(key, item);
  });
  flush();
}

void Copier::add(std::string_view key, const MetaReply& item) {
  highest_cas_ = std::max(highest_cas_, item.cas);
  if (item.is_void()) {
    std::ignore = source_.value(item.size);
    return;
  }
  const std::string& target = change_.target(key);
  Batch& batch = batches_[target];
  // Asking the time is a request too, so it comes before any whose reply is still to be read.
  if (batch.items.empty()) batch.now = targets_.to(target).now();
  // Mode E only adds.
  append_request(batch.requests.text, "ms", key,
                 fmt::format("{} F{} T{} ME", item.size, item.flags,
                             expiry_argument(item.time_left, batch.now)));
  batch.requests.text.append(source_.value(item.size)).append("\r\n");
  batch.requests.end_request();
  batch.items.emplace_back(key, item.size);
  // The target stores these while the source sends more.
  constexpr std::size_t worth_sending = 15'000;
  if (batch.requests.text.size() < worth_sending) return;
  send(target, batch);
  // It stops reading if its replies fill the socket, and on a Unix one a few hundred writes do.
  constexpr std::size_t most_unanswered_sends = 32;
  if (++batch.sends < most_unanswered_sends) return;
  read_replies(targets_.to(target), batch);
  batches_.erase(target);
}

void Copier::send(const std::string& target, Batch& batch) {
  targets_.to(target).send(batch.requests);
  batch.requests.text.clear();
  batch.requests.ends.clear();
  // Or each of many targets would keep room for a large item.
  if (batch.requests.text.capacity() > std::size_t{1} << 18) batch.requests.text.shrink_to_fit();
}

void Copier::flush() {
  for (auto& [target, batch] : batches_) send(target, batch);
  for (const auto& [target, batch] : batches_) read_replies(targets_.to(target), batch);
  batches_.clear();
}

void Copier::read_replies(Server& target, const Batch& batch) {
  std::uint64_t counted = 0;
  std::uint64_t keys = 0;
  std::uint64_t bytes = 0;
  for (const auto& [key, size] : batch.items) {
    const std::string_view line = target.line();
    if (line.starts_with("SERVER_ERROR")) {
      run_.failed(
          {source_.address(), 0, std::string(key), fmt::format("{}: {}", target.address(), line)});
      continue;
    }
    ++counted;
    // A key that is there is an earlier attempt's copy, or else the write counts will tell.
    if (target.checked(line).code != MetaReply::Code::done) continue;
    ++keys;
    bytes += size;
  }
  on_writes_(target.address(), counted);
  run_.copied(keys, bytes);
}

}  // namespace keywheel::detail::memcached
