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
  const std::int64_t now = item.time_left < 0 ? 0 : targets_.to(target).now();
  Batch& batch = batches_[target];
  // Mode E only adds.
  append_request(
      batch.requests.text, "ms", key,
      fmt::format("{} F{} T{} ME", item.size, item.flags, expiry_argument(item.time_left, now)));
  batch.requests.text.append(source_.value(item.size)).append("\r\n");
  batch.requests.end_request();
  batch.items.emplace_back(key, item.size);
  constexpr std::size_t most_bytes = std::size_t{1} << 20;
  waiting_bytes_ += item.size;
  if (waiting_bytes_ >= most_bytes) flush();
}

void Copier::flush() {
  // The replies are a few bytes each, so they cannot fill a socket while a batch is being sent.
  for (const auto& [target, batch] : batches_) targets_.to(target).send(batch.requests);
  for (const auto& [target, batch] : batches_) read_replies(targets_.to(target), batch);
  batches_.clear();
  waiting_bytes_ = 0;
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
