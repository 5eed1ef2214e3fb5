#include "proxy/redis/shard.hpp"

#include "proxy/log.hpp"
#include "proxy/pool.hpp"
#include "proxy/redis/session.hpp"

namespace keywheel::detail::proxy {
namespace {

constexpr std::chrono::seconds table_lasts{30};
constexpr std::size_t most_kept_to_lend = 32;
/// For those past that number, which a burst of WATCHes may soon want again.
constexpr std::chrono::seconds spares_last{1};

}  // namespace

RedisShard::RedisShard(Worker& its_worker, Pool& its_pool, PoolView first)
    : Shard(its_worker, its_pool, std::move(first)),
      errands(worker),
      subscriptions(*this),
      waits(*this),
      close_spares_(worker.poller(),
                    [this] { to_lend_.resize(std::min(to_lend_.size(), most_kept_to_lend)); }) {
  read_table([] {});
}

std::unique_ptr<Session> RedisShard::welcome(Descriptor client) {
  return std::make_unique<RedisSession>(*this, std::move(client));
}

void RedisShard::update(PoolView next) {
  if (next.ring != view.ring) server_may_have_restarted();
  view = std::move(next);
  for (auto& [kind, upstream] : upstreams_) upstream.update();
  for (const auto& [key, upstream] : lent_) upstream->update();
  to_lend_.clear();
  subscriptions.update();
  waits.update();
}

ShardStats RedisShard::report() const {
  ShardStats now = stats;
  for (const auto& [kind, upstream] : upstreams_) upstream.report(now);
  for (const auto& [key, upstream] : lent_) upstream->report(now);
  return now;
}

Upstream& RedisShard::upstream(int database, bool resp3) {
  return upstreams_.try_emplace({database, resp3}, *this, database, resp3).first->second;
}

bool RedisShard::is_shared(const Upstream& upstream) const {
  const auto found = upstreams_.find({upstream.database, upstream.resp3});
  return found != upstreams_.end() && &found->second == &upstream;
}

Upstream& RedisShard::borrow(int database, bool resp3) {
  const auto found = std::ranges::find_if(to_lend_, [&](const auto& upstream) {
    return upstream->database == database && upstream->resp3 == resp3;
  });
  std::unique_ptr<Upstream> owned;
  if (found == to_lend_.end()) {
    owned = std::make_unique<Upstream>(*this, database, resp3);
  } else {
    owned = std::move(*found);
    to_lend_.erase(found);
  }
  Upstream& upstream = *owned;
  lent_.emplace(&upstream, std::move(owned));
  return upstream;
}

void RedisShard::give_back(Upstream& upstream) {
  upstream.machine().unwatch();
  to_lend_.push_back(std::move(lent_.extract(&upstream).mapped()));
  close_spares_.ring_by(worker.now() + spares_last);
}

bool RedisShard::should_read_table() const noexcept {
  return !table_ || worker.now() - table_read_ > table_lasts;
}

void RedisShard::read_table(std::function<void()> then) {
  table_readers_.push_back(std::move(then));
  if (table_readers_.size() > 1) return;
  std::string requests;
  append_command(requests, {"COMMAND"});
  append_command(requests, {"HELLO"});
  errands.ask_any(upstream(default_database(), false), requests, 2, [this](Question& answer) {
    table_read_ = worker.now();
    try {
      FrameReader replies(answer.reply);
      if (!answer.succeeded())
        throw Error(ErrorCode::server, answer.outcome == Outcome::answered
                                           ? std::string(replies.next().text)
                                           : answer.reply);
      CommandTable table(replies.copy());
      tallies_.assign(table.size(), nullptr);
      table_.emplace(std::move(table));
      if (const std::string version = field_of(replies.copy(), "version").text; !version.empty())
        server_version_ = version;
    } catch (const Error& error) {
      table_trouble_ = error.what();
      log_sparingly(Level::warning, "no server has given its table of commands: " + table_trouble_);
    }
    for (const auto& reader : std::exchange(table_readers_, {})) reader();
  });
}

void RedisShard::learn_script(std::string_view body) {
  if (scripts.knows(body)) return;
  const Scripts::Shared script = Scripts::make(body);
  scripts.add(script);
  pool.for_each_shard([this, script](Shard& shard) {
    if (&shard != this) static_cast<RedisShard&>(shard).scripts.add(script);
  });
}

void RedisShard::forget_script(std::string_view body) {
  const std::string sha = Scripts::make(body)->sha;
  scripts.forget(sha);
  pool.for_each_shard([sha](Shard& shard) { static_cast<RedisShard&>(shard).scripts.forget(sha); });
}

void RedisShard::share_functions(std::function<void()> then) {
  function_callers_.push_back(std::move(then));
  if (function_callers_.size() > 1) return;
  proxy::share_functions(errands, upstream(default_database(), false), [this] {
    are_functions_shared_ = true;
    for (const auto& caller : std::exchange(function_callers_, {})) caller();
  });
}

}  // namespace keywheel::detail::proxy
