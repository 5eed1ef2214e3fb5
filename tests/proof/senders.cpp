#include "senders.hpp"

#include <hiredis/hiredis.h>

#include <map>
#include <random>
#include <thread>

#include <keywheel/redis_client.hpp>

namespace proof {
namespace {

using keywheel::RedisReply;
using keywheel::Revision;
using keywheel::RingStore;

class LateStore final : public RingStore {
 public:
  LateStore(const std::string& location, std::chrono::milliseconds most, std::uint64_t seed)
      : store_(keywheel::open_store(location)), most_(most), random_(seed) {}

  void watch(const std::stop_token& stop, const std::function<void(const Revision&)>& changed,
             const keywheel::ProblemHandler& problem) override {
    const auto delayed = [&](const Revision& revision) {
      std::this_thread::sleep_for(most_ * static_cast<int>(random_() % 101) / 100);
      changed(revision);
    };
    store_->watch(stop, delayed, problem);
  }

  [[nodiscard]] const std::string& location() const noexcept override { return store_->location(); }
  std::optional<Revision> read() override { return store_->read(); }
  std::uint64_t publish(std::string_view text, const std::optional<Revision>& expected) override {
    return store_->publish(text, expected);
  }
  std::vector<Revision> history(std::size_t most) override { return store_->history(most); }
  std::unique_ptr<keywheel::Registration> register_client(
      const std::string& name, keywheel::ProblemHandler problem) override {
    return store_->register_client(name, std::move(problem));
  }
  std::optional<std::vector<keywheel::ClientStatus>> clients() override {
    return store_->clients();
  }

 private:
  std::shared_ptr<RingStore> store_;
  std::chrono::milliseconds most_;
  std::mt19937_64 random_;
};

/// It waits for every reply, however slow, so no outcome is unknown.
class PlainClient {
 public:
  explicit PlainClient(std::shared_ptr<RingStore> store)
      : follower_(router_, std::move(store), {.registered = false}) {}

  std::vector<RedisReply> run(const std::vector<Command>& commands) {
    const keywheel::Placement ring = router_.snapshot()->current.placement();
    std::vector<redisContext*> asked;
    for (const Command& command : commands) {
      asked.push_back(connection(ring.node(ring.locate(command.key)).endpoint()));
      const std::vector<std::string> words = command.words();
      std::vector<const char*> starts;
      starts.reserve(words.size());
      for (const std::string& word : words) starts.push_back(word.c_str());
      redisAppendCommandArgv(asked.back(), static_cast<int>(starts.size()), starts.data(), nullptr);
    }
    std::vector<RedisReply> replies(asked.size());
    std::transform(asked.begin(), asked.end(), replies.begin(), receive);
    return replies;
  }

 private:
  using Connection = std::unique_ptr<redisContext, decltype(&redisFree)>;

  redisContext* connection(const std::string& server) {
    auto found = connections_.find(server);
    if (found == connections_.end()) {
      const std::size_t colon = server.rfind(':');
      Connection made(
          redisConnect(server.substr(0, colon).c_str(), std::stoi(server.substr(colon + 1))),
          redisFree);
      if (!made || made->err != 0) throw std::runtime_error("cannot connect to " + server);
      redisSetTimeout(made.get(), {.tv_sec = 30, .tv_usec = 0});
      found = connections_.emplace(server, std::move(made)).first;
    }
    return found->second.get();
  }

  static RedisReply receive(redisContext* connection) {
    using Kind = RedisReply::Kind;
    void* raw = nullptr;
    if (redisGetReply(connection, &raw) != REDIS_OK) throw std::runtime_error(connection->errstr);
    const std::unique_ptr<redisReply, decltype(&freeReplyObject)> reply(
        static_cast<redisReply*>(raw), freeReplyObject);
    if (reply->type == REDIS_REPLY_NIL) return {};
    if (reply->type == REDIS_REPLY_INTEGER)
      return {.kind = Kind::integer, .integer = reply->integer};
    const Kind kind = reply->type == REDIS_REPLY_STRING   ? Kind::string
                      : reply->type == REDIS_REPLY_STATUS ? Kind::status
                                                          : Kind::error;
    return {.kind = kind, .text = std::string(reply->str, reply->len)};
  }

  keywheel::Router router_;
  keywheel::Follower follower_;
  std::map<std::string, Connection> connections_;
};

}  // namespace

std::shared_ptr<RingStore> late_store(const std::string& location, std::chrono::milliseconds most,
                                      std::uint64_t seed) {
  return std::make_shared<LateStore>(location, most, seed);
}

Sender guarded_sender(std::shared_ptr<RingStore> store) {
  const keywheel::RedisFleet fleet(std::move(store), {.registered = false});
  return [client = std::make_shared<keywheel::RedisClient>(fleet)](
             const std::vector<Command>& commands) {
    keywheel::RedisPipeline pipeline;
    for (const Command& command : commands) {
      const std::vector<std::string> words = command.words();
      pipeline.add(std::vector<std::string_view>(words.begin(), words.end()));
    }
    return client->run(pipeline);
  };
}

Sender unguarded_sender(std::shared_ptr<RingStore> store) {
  return [client = std::make_shared<PlainClient>(std::move(store))](
             const std::vector<Command>& commands) { return client->run(commands); };
}

}  // namespace proof
