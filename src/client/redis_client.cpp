#include <keywheel/redis_client.hpp>

#include <algorithm>
#include <deque>

#include "client/session.hpp"
#include "core/text.hpp"

namespace keywheel {

class detail::FollowedFleet final : public TopologySource {
 public:
  FollowedFleet(std::shared_ptr<RingStore> store, FollowOptions options)
      : follower_(router_, std::move(store), hooked(std::move(options))) {}

  [[nodiscard]] std::shared_ptr<const Topology> current() const override {
    return topology_.with_cached(
        [](const std::shared_ptr<const Topology>& newest) { return newest; });
  }
  void refresh() override { follower_.refresh(); }

 private:
  FollowOptions hooked(FollowOptions options) {
    options.on_update = [this, then = std::move(options.on_update)](const Snapshot& snapshot) {
      topology_.publish(std::make_shared<const Topology>(snapshot.current.placement()));
      if (then) then(snapshot);
    };
    return options;
  }

  Published<Topology> topology_;
  Router router_;
  Follower follower_;
};

RedisFleet::RedisFleet(std::shared_ptr<RingStore> store, FollowOptions options)
    : followed_(std::make_shared<detail::FollowedFleet>(std::move(store), std::move(options))) {}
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

struct RedisClient::State {
  State(std::shared_ptr<detail::FollowedFleet> followed, const ServerOptions& options, int number)
      : fleet(std::move(followed)),
        links(options),
        database(number),
        session(*fleet, links, number) {}

  /// The reply of the first server that gives one.
  RedisReply ask_any(std::initializer_list<std::string_view> words, detail::Words rest) {
    std::vector<std::string> servers = detail::servers_of(fleet->current()->change.to());
    // The first gets two tries, in case its connection has only gone stale.
    servers.insert(servers.begin(), servers.front());
    for (std::size_t i = 0;; ++i) {
      try {
        detail::Link& link = links.to(servers[i], database);
        std::string command;
        detail::append_command(command, words, rest);
        link.send(command);
        RedisReply reply = link.receive();
        // COMMAND GETKEYS answers with an error for a command that has no keys.
        return reply.text.starts_with("ERR") && !rest.empty() ? reply
                                                              : link.checked(std::move(reply));
      } catch (const Error& error) {
        links.drop(servers[i]);
        if (error.code() != ErrorCode::unavailable || i + 1 == servers.size()) throw;
      }
    }
  }

  std::shared_ptr<detail::FollowedFleet> fleet;
  detail::Links links;
  int database;
  detail::Session session;
  std::optional<detail::CommandTable> table;
};

RedisClient::RedisClient(const RedisFleet& fleet, const ServerOptions& options, int database)
    : state_(std::make_unique<State>(fleet.followed_, options, database)) {}
RedisClient::RedisClient(RedisClient&&) noexcept = default;
RedisClient& RedisClient::operator=(RedisClient&&) noexcept = default;
RedisClient::~RedisClient() = default;

std::vector<RedisReply> RedisClient::run(const RedisPipeline& pipeline) {
  if (!state_->table) state_->table.emplace(state_->ask_any({"COMMAND"}, {}));
  const std::function ask_for_keys = [&](detail::Words words) {
    return state_->ask_any({"COMMAND", "GETKEYS"}, words);
  };
  const auto topology = state_->fleet->current();
  const std::vector<int>& databases = topology->change.to().cluster().databases;
  if (!databases.empty() && !std::ranges::binary_search(databases, state_->database)) {
    throw Error(ErrorCode::invalid, "database " + std::to_string(state_->database) +
                                        " is not among the ring's `databases`");
  }
  const std::string_view bytes = pipeline.bytes_;
  std::vector<std::string_view> words;
  words.reserve(pipeline.words_.size());
  for (const auto& [start, size] : pipeline.words_) words.push_back(bytes.substr(start, size));

  std::vector<RedisReply> replies(pipeline.size());
  std::vector<detail::Operation> operations;
  operations.reserve(pipeline.size());
  // Operations point into these two, so neither may move its items as it grows.
  std::vector<std::string_view> keys;
  keys.reserve(words.size());
  std::deque<std::string> split_commands;
  std::vector<RedisReply*> split_replies;

  for (std::size_t i = 0; i < pipeline.size(); ++i) {
    const RedisPipeline::Command& command = pipeline.commands_[i];
    const detail::Words own_words =
        std::span(words).subspan(command.words.start, command.words.size);
    const std::size_t first_key = keys.size();
    const detail::CommandTraits traits = state_->table->inspect(own_words, keys, ask_for_keys);
    const detail::Words own_keys = std::span(keys).subspan(first_key);
    if (detail::share_a_hash(topology->change.to(), own_keys)) {
      operations.push_back({bytes.substr(command.bytes.start, command.bytes.size), own_words,
                            own_keys, traits, &replies[i]});
    } else if (traits.is_mget) {
      replies[i] = {.kind = RedisReply::Kind::array,
                    .items = std::vector<RedisReply>(own_keys.size())};
      split_replies.push_back(&replies[i]);
      for (std::size_t k = 0; k < own_keys.size(); ++k) {
        detail::append_command(split_commands.emplace_back(), {"MGET", own_keys[k]});
        operations.push_back(
            {split_commands.back(), {}, own_keys.subspan(k, 1), traits, &replies[i].items[k]});
      }
    } else {
      throw Error(
          ErrorCode::invalid,
          "the command " + detail::quoted(own_words[0]) +
              " is refused: its keys do not share a hash tag, so they may be on different servers");
    }
  }

  state_->session.run(operations);

  for (RedisReply* whole : split_replies) {
    const auto failed = std::find_if(whole->items.begin(), whole->items.end(),
                                     [](const RedisReply& part) { return part.failed(); });
    if (failed != whole->items.end()) {
      *whole = RedisReply(std::move(*failed));
      continue;
    }
    for (RedisReply& part : whole->items) part = RedisReply(std::move(part.items.at(0)));
  }
  return replies;
}

RedisReply RedisClient::call(std::span<const std::string_view> words) {
  RedisReply reply = std::move(run(RedisPipeline().add(words))[0]);
  if (reply.kind == RedisReply::Kind::error) throw Error(ErrorCode::server, reply.text);
  if (reply.kind == RedisReply::Kind::not_run) throw Error(ErrorCode::unavailable, reply.text);
  if (reply.kind == RedisReply::Kind::unknown)
    throw Error(ErrorCode::outcome_unknown, reply.text + "; the write may have happened");
  return reply;
}

}  // namespace keywheel
