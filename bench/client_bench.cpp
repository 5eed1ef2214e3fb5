// The guarded client on a stable ring, against plain hiredis routed by the same Placement.

#include <hiredis/hiredis.h>
#include <unistd.h>

#include <deque>

#include <fmt/core.h>

#include <keywheel/migration.hpp>
#include <keywheel/redis_client.hpp>
#include <keywheel/ring_file.hpp>

#include "child.hpp"
#include "harness.hpp"

namespace bench {
namespace {

using Batch = std::span<const std::string_view>;

/// Three guarded servers, with their ring in a file.
class Fleet {
 public:
  Fleet() {
    std::filesystem::create_directory(folder_);
    for (int i = 0; i < 3; ++i) {
      ports.push_back(free_port());
      servers_
          .emplace_back(std::vector<std::string>{"redis-server", "--bind", "127.0.0.1", "--port",
                                                 std::to_string(ports.back()), "--save", "",
                                                 "--dir", folder_.string()})
          .await("Ready to accept");
      cluster.nodes.push_back({.name = fmt::format("127.0.0.1:{}", ports.back())});
    }
    store->publish(keywheel::format_cluster(cluster), {});
    keywheel::guard_fleet(*store, {});
  }
  Fleet(const Fleet&) = delete;
  Fleet& operator=(const Fleet&) = delete;
  ~Fleet() {
    servers_.clear();
    std::filesystem::remove_all(folder_);
  }

 private:
  std::filesystem::path folder_ =
      std::filesystem::temp_directory_path() / fmt::format("keywheel-client-{}", getpid());
  std::deque<Child> servers_;

 public:
  std::vector<int> ports;
  keywheel::Cluster cluster;
  std::shared_ptr<keywheel::RingStore> store =
      keywheel::open_store((folder_ / "ring.json").string());
};

/// It writes to every server before it waits for any, so that they work side by side.
class PlainClient {
 public:
  explicit PlainClient(const Fleet& fleet) : ring_(fleet.cluster) {
    for (const int port : fleet.ports) {
      const Connection& made =
          connections_.emplace_back(redisConnect("127.0.0.1", port), redisFree);
      if (!made || made->err != 0) throw std::runtime_error("cannot connect to redis-server");
    }
  }

  /// SET, or GET if `value` is empty.
  void run(Batch keys, std::string_view value) {
    asked_.clear();
    for (const std::string_view key : keys) {
      std::array words{value.empty() ? "GET" : "SET", key.data(), value.data()};
      const std::array sizes{std::size_t{3}, key.size(), value.size()};
      asked_.push_back(connections_[ring_.locate(key)].get());
      redisAppendCommandArgv(asked_.back(), value.empty() ? 2 : 3, words.data(), sizes.data());
    }
    for (const Connection& connection : connections_) {
      for (int done = 0; done == 0;) check(redisBufferWrite(connection.get(), &done) == REDIS_OK);
    }
    for (redisContext* connection : asked_) {
      void* reply = nullptr;
      check(redisGetReply(connection, &reply) == REDIS_OK);
      check(static_cast<redisReply*>(reply)->type != REDIS_REPLY_ERROR);
      freeReplyObject(reply);
    }
  }

 private:
  using Connection = std::unique_ptr<redisContext, decltype(&redisFree)>;

  static void check(bool worked) {
    if (!worked) throw std::runtime_error("a hiredis command failed");
  }

  keywheel::Placement ring_;
  std::vector<Connection> connections_;
  std::vector<redisContext*> asked_;
};

void run() {
  const Fleet fleet;
  PlainClient plain(fleet);
  keywheel::RedisClient guarded(keywheel::RedisFleet(fleet.store), keywheel::ServerOptions{});
  keywheel::RedisPipeline pipeline;
  const auto run_guarded = [&](Batch keys, std::string_view value) {
    pipeline.clear();
    for (const std::string_view key : keys) {
      if (value.empty()) {
        pipeline.add({"GET", key});
      } else {
        pipeline.add({"SET", key, value});
      }
    }
    for (const keywheel::RedisReply& reply : guarded.run(pipeline)) {
      if (reply.failed()) throw std::runtime_error(reply.text);
    }
  };

  const Keys keys(13, 13, 1'000'000);
  const std::string stored(100, 'v');
  for (std::size_t i = 0; i < keys.views().size(); i += 1000)
    plain.run(Batch(keys.views()).subspan(i, 1000), stored);

  table("The guarded client on a stable ring, thousand commands a second",
        {"Command", "Pipeline depth", "`RedisClient`", "hiredis",
         "Share of hiredis (0.85x, pipelined)"});
  for (const std::string_view value : {std::string_view(stored), std::string_view()}) {
    for (const std::size_t depth : {1, 50, 500}) {
      const std::size_t count = depth == 1 ? 1000 : 20'000;
      std::size_t next = 0;
      const auto job = [&](auto send) -> Job {
        return [&, send] {
          for (std::size_t sent = 0; sent < count; sent += depth) {
            if (next + depth > keys.views().size()) next = 0;
            send(Batch(keys.views()).subspan(next, depth), value);
            next += depth;
          }
        };
      };
      const std::vector<double> times =
          race({job(run_guarded), job(std::bind_front(&PlainClient::run, &plain))},
               static_cast<double>(count));
      const double share = times[1] / times[0];
      row({value.empty() ? "GET" : "SET", std::to_string(depth), figure(1e6 / times[0]),
           figure(1e6 / times[1]), at_least(share, depth == 1 ? 0 : 0.85)});
    }
  }
}

const Suite suite("client", run);

}  // namespace
}  // namespace bench
