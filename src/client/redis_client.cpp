#include <keywheel/redis_client.hpp>

#include <mutex>

#include "client/blocking_driver.hpp"

namespace keywheel {

RedisFleet::RedisFleet(std::shared_ptr<RingStore> store, FollowOptions options)
    : followed_(std::make_shared<detail::FollowedRing>(std::move(store), std::move(options))) {}
RedisFleet::RedisFleet(const std::string& location, FollowOptions options)
    : RedisFleet(open_store(location), std::move(options)) {}

RedisPipeline& RedisPipeline::add(std::span<const std::string_view> words) {
  if (words.empty()) throw Error(ErrorCode::invalid, "a command needs at least one word");
  const std::size_t start = bytes_.size();
  const std::size_t first_word = words_.size();
  detail::append_header(bytes_, '*', words.size());
  for (const std::string_view word : words) {
    detail::append_word(bytes_, word);
    words_.push_back({bytes_.size() - 2 - word.size(), word.size()});
  }
  commands_.push_back({{start, bytes_.size() - start}, {first_word, words.size()}});
  return *this;
}

void RedisPipeline::clear() noexcept {
  bytes_.clear();
  words_.clear();
  commands_.clear();
}

RedisClient::RedisClient(const RedisFleet& fleet, const ServerOptions& options, int database)
    : driver_(std::make_unique<detail::BlockingDriver>(fleet.followed_, options, database)) {}
RedisClient::RedisClient(RedisClient&&) noexcept = default;
RedisClient& RedisClient::operator=(RedisClient&&) noexcept = default;
RedisClient::~RedisClient() = default;

std::vector<RedisReply> RedisClient::run(const RedisPipeline& pipeline,
                                         const WhileWaiting& while_waiting) {
  return driver_->run(pipeline, while_waiting);
}

RedisReply RedisClient::call(std::span<const std::string_view> words) {
  RedisReply reply = std::move(run(RedisPipeline().add(words))[0]);
  if (reply.kind == RedisReply::Kind::error) throw Error(ErrorCode::server, reply.text);
  if (reply.kind == RedisReply::Kind::not_run) throw Error(ErrorCode::unavailable, reply.text);
  if (reply.kind == RedisReply::Kind::unknown)
    throw Error(ErrorCode::outcome_unknown, reply.text + "; the write may have happened");
  return reply;
}

RedisPool::RedisPool(RedisFleet fleet, ServerOptions options, int database)
    : fleet_(std::move(fleet)), options_(std::move(options)), database_(database) {
  idle_.emplace_back(fleet_, options_, database_);
}

RedisClient RedisPool::take() {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) {
    lock.unlock();
    return RedisClient(fleet_, options_, database_);
  }
  RedisClient client = std::move(idle_.back());
  idle_.pop_back();
  return client;
}

std::vector<RedisReply> RedisPool::run(const RedisPipeline& pipeline,
                                       const WhileWaiting& while_waiting) {
  RedisClient client = take();
  const auto give_back = [&] {
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(client));
  };
  try {
    std::vector<RedisReply> replies = client.run(pipeline, while_waiting);
    give_back();
    return replies;
  } catch (const Error&) {
    give_back();
    throw;
  }
}

}  // namespace keywheel
