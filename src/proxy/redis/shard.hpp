#pragma once

#include "proxy/redis/scripts.hpp"
#include "proxy/redis/subscriptions.hpp"
#include "proxy/redis/waits.hpp"

namespace keywheel::detail::proxy {

/// What one worker's clients of a Redis pool share.
class RedisShard final : public Shard {
 public:
  RedisShard(Worker& its_worker, Pool& its_pool, PoolView first);

  [[nodiscard]] std::unique_ptr<Session> welcome(Descriptor client) override;
  void update(PoolView next) override;
  [[nodiscard]] ShardStats report() const override;

  [[nodiscard]] int default_database() const noexcept { return view.default_database(); }
  [[nodiscard]] Upstream& upstream(int database, bool resp3);
  [[nodiscard]] bool has_upstream(int database) const {
    return upstreams_.contains({database, false}) || upstreams_.contains({database, true});
  }
  /// Each that is lent takes a connection, of which a server has only so many.
  [[nodiscard]] bool can_lend() const noexcept { return lent_.size() < 1000; }
  [[nodiscard]] bool is_shared(const Upstream& upstream) const;
  /// One that nobody else uses, for WATCH. It must be given back with nothing under way.
  [[nodiscard]] Upstream& borrow(int database, bool resp3);
  void give_back(Upstream& upstream);

  /// Null until a server has given it.
  [[nodiscard]] const CommandTable* table() const noexcept { return table_ ? &*table_ : nullptr; }
  /// Whether it is missing, or old enough to lack a new command.
  [[nodiscard]] bool should_read_table() const noexcept;
  void read_table(std::function<void()> then);
  /// Why it could not be read.
  [[nodiscard]] const std::string& table_trouble() const noexcept { return table_trouble_; }
  /// Whether the first attempt to read it is still under way.
  [[nodiscard]] bool is_starting() const noexcept { return table_read_ == Time(); }
  [[nodiscard]] const std::string& server_version() const noexcept { return server_version_; }
  [[nodiscard]] Tally& tally(const CommandTable::Entry& command) {
    Tally*& found = tallies_[command.number];
    return *(found != nullptr ? found : found = &stats.commands[command.name]);
  }

  /// These two tell the other workers too.
  void learn_script(std::string_view body);
  void forget_script(std::string_view body);
  /// Whether some server may lack a function.
  [[nodiscard]] bool should_share_functions() const noexcept { return !are_functions_shared_; }
  void share_functions(std::function<void()> then);
  void server_may_have_restarted() noexcept { are_functions_shared_ = false; }

  Errands errands;
  Scripts scripts;
  Subscriptions subscriptions;
  Waits waits;
  // For the request that a session has in hand.
  std::vector<std::string_view> words;
  std::vector<std::string_view> keys;
  std::string typed_request;

 private:
  std::map<std::pair<int, bool>, Upstream> upstreams_;
  std::map<Upstream*, std::unique_ptr<Upstream>> lent_;
  std::vector<std::unique_ptr<Upstream>> to_lend_;
  Poller::Timer close_spares_;

  std::optional<CommandTable> table_;
  Time table_read_{};
  /// By Entry::number.
  std::vector<Tally*> tallies_;
  std::string server_version_ = "7.0.0";
  std::string table_trouble_;
  std::vector<std::function<void()>> table_readers_;

  bool are_functions_shared_ = false;
  std::vector<std::function<void()>> function_callers_;
};

}  // namespace keywheel::detail::proxy
