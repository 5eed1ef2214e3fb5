#include "proxy/pool.hpp"

#include <future>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <keywheel/rebalance.hpp>

#include "core/text.hpp"
#include "proxy/log.hpp"
#include "proxy/memcached/shard.hpp"
#include "proxy/redis/shard.hpp"
#include "proxy/session.hpp"

namespace keywheel::detail::proxy {
namespace {

int default_database(const Pool::Prepared& pool) {
  return PoolView{pool.config, pool.source->ring()}.default_database();
}

}  // namespace

std::vector<std::string> Pool::Prepared::identity() const {
  const std::shared_ptr<const Topology> ring = source->ring();
  const int database = default_database(*this);
  std::vector names{fmt::format("{} {} {}", database, ring->change.to().fingerprint(),
                                fmt::join(servers_of(ring->change.to()), " "))};
  // Two proxies of one store may be a version apart.
  if (!config->store.empty()) {
    const std::string& store = config->store;
    names.push_back(fmt::format(
        "{} {}", database, is_remote(store) ? store : std::filesystem::absolute(store).string()));
  }
  return names;
}

Pool::Pool(Poller& poller, std::span<const std::unique_ptr<Worker>> workers)
    : poller_(poller),
      workers_(workers),
      shards_(workers.size()),
      ejection_ends_(poller, [this] { publish(); }) {}

Inbox::Work Pool::while_alive(Inbox::Work work) const {
  return [alive = std::weak_ptr(lifetime_), work = std::move(work)] {
    if (!alive.expired()) work();
  };
}

Pool::Prepared Pool::prepare(PoolConfig config) {
  Prepared next{std::make_shared<const PoolConfig>(std::move(config)), current_.source};
  const PoolConfig& wanted = *next.config;
  const auto refuse = [&](std::string_view cause) {
    throw Error(ErrorCode::invalid, fmt::format("pool {}: {}", detail::quoted(wanted.name), cause));
  };
  if (!next.source || wanted.store != current_.config->store ||
      wanted.ring_cache != current_.config->ring_cache ||
      wanted.fixed_ring != current_.config->fixed_ring) {
    const Inbox::Work follow = while_alive([this] {
      if (current_.source) publish();
    });
    next.source = std::make_shared<RingSource>(
        wanted, [inbox = poller_.inbox(), follow] { inbox->post(follow); });
  }
  const std::shared_ptr<const Topology> ring = next.source->ring();
  try {
    check_database(wanted, ring->change.to().cluster());
  } catch (const Error& error) {
    refuse(error.what());
  }
  if (!current_.source) return next;
  if (next.is_memcached() != current_.is_memcached())
    refuse("its clients speak another protocol; to mean that, restart the proxy");
  if (default_database(next) != default_database(current_))
    refuse(
        "another redis_db would hide its keys from its clients; to mean that, restart the proxy");
  if (next.source != current_.source &&
      (!place_alike(ring->change.to(), current_.source->ring()->change.to()) ||
       (wanted.fixed_ring && current_.source->ring()->epoch.number() > 0)))
    refuse(
        "the change would move keys to other servers without their data. Give the pool `ring: "
        "STORE` in place of `servers`, and change the ring with `keywheel migrate`");
  return next;
}

void Pool::apply(Prepared prepared) {
  for (const std::string& warning : prepared.config->warnings)
    log(Level::warning, fmt::format("pool {}: {}", detail::quoted(prepared.config->name), warning));
  if (prepared.config->ejects && !(current_.config && current_.config->ejects))
    log(Level::warning,
        fmt::format("pool {}: with auto_eject_hosts, a server that comes back can serve old values",
                    detail::quoted(prepared.config->name)));
  current_ = std::move(prepared);
  publish();
}

void Pool::note(std::string_view text) const {
  log(Level::notice, fmt::format("pool {}: {}", detail::quoted(current_.config->name), text));
}

std::shared_ptr<const Topology> Pool::without_ejected(std::shared_ptr<const Topology> ring) {
  if (left_out_.empty()) return ring;
  Cluster cluster = ring->change.to().cluster();
  std::vector<std::string> names;
  for (const Node& node : cluster.nodes) {
    if (std::ranges::binary_search(left_out_, node.endpoint())) names.push_back(node.name);
  }
  try {
    remove_nodes(cluster, names);
    auto smaller = std::make_shared<Topology>(
        Placement(keep_level(ring->change.to().cluster(), std::move(cluster))));
    smaller->epoch = ring->epoch;
    return smaller;
  } catch (const Error& error) {
    note(fmt::format("every server stays in the ring: {}", error.what()));
    return ring;
  }
}

void Pool::publish() {
  const std::shared_ptr<const Topology> ring = current_.source->ring();
  std::vector<std::string> left_out;
  for (const auto& [address, ejection] : ejections_) {
    if (ejection.until <= poller_.now() || !current_.config->ejects || ring->epoch.number() > 0)
      continue;
    left_out.push_back(address);
    ejection_ends_.ring_by(ejection.until);
  }
  const bool is_same_ring = ring == followed_ && left_out == left_out_;
  if (is_same_ring && published_.config == current_.config) return;
  if (ring != followed_ && !current_.config->store.empty())
    note(fmt::format("ring version {}, phase {}, servers {}", current_.source->version(),
                     to_string(ring->phase), ring->change.servers().size()));
  followed_ = ring;
  left_out_ = std::move(left_out);
  published_ = {current_.config, is_same_ring ? published_.ring : without_ejected(ring)};
  for (std::size_t i = 0; i < workers_.size(); ++i) {
    workers_[i]->post([this, i, view = published_, is_memcached = current_.is_memcached()] {
      if (shards_[i] != nullptr) return shards_[i]->update(view);
      Worker& worker = *workers_[i];
      shards_[i] = is_memcached
                       ? &worker.adopt(std::make_unique<MemcachedShard>(worker, *this, view))
                       : &worker.adopt(std::make_unique<RedisShard>(worker, *this, view));
    });
  }
}

void Pool::eject(const std::string& address) {
  poller_.inbox()->post(while_alive([this, address] {
    if (followed_->epoch.number() > 0 || std::ranges::binary_search(left_out_, address)) return;
    const auto unix_time = std::chrono::duration_cast<std::chrono::microseconds>(
        std::chrono::system_clock::now().time_since_epoch());
    ejections_[address] = {poller_.now() + current_.config->ejection_lasts, unix_time.count()};
    ++ejection_count_;
    note(fmt::format("{} is ejected for {} ms", address, current_.config->ejection_lasts.count()));
    publish();
  }));
}

void Pool::read_store(Worker& worker, const RingSource::AfterRead& then) {
  // The answer takes the same way as a new ring, so that it cannot overtake one.
  // This waits in the inbox itself, which would never be freed if it were held strongly.
  const auto pass_on = [&worker, weak = std::weak_ptr(poller_.inbox()),
                        then](const std::string& trouble) {
    if (const auto inbox = weak.lock())
      inbox->post([&worker, then, trouble] { worker.post([then, trouble] { then(trouble); }); });
  };
  poller_.inbox()->post(while_alive([this, pass_on] { current_.source->read(pass_on); }));
}

void Pool::for_each_shard(const std::function<void(Shard&)>& work) {
  for (std::size_t i = 0; i < workers_.size(); ++i) {
    workers_[i]->post([this, i, work] {
      if (shards_[i] != nullptr) work(*shards_[i]);
    });
  }
}

void Pool::admit(Descriptor client, std::size_t worker) {
  ++clients_;
  ++accepted_;
  workers_[worker]->post([this, worker, own = std::make_shared<Descriptor>(std::move(client))] {
    try {
      workers_[worker]->adopt(shards_[worker]->welcome(std::move(*own)));
    } catch (const Error& error) {
      client_left();
      log_sparingly(Level::warning, error.what());
    }
  });
}

template <class Answer>
std::optional<std::vector<Answer>> Pool::ask_workers(
    const std::function<Answer(std::size_t)>& question, Time deadline) {
  std::vector<std::future<Answer>> futures;
  for (std::size_t i = 0; i < workers_.size(); ++i) {
    const auto promise = std::make_shared<std::promise<Answer>>();
    futures.push_back(promise->get_future());
    workers_[i]->post([i, promise, question] { promise->set_value(question(i)); });
  }
  std::vector<Answer> answers;
  for (std::future<Answer>& future : futures) {
    if (future.wait_until(deadline) != std::future_status::ready) return std::nullopt;
    answers.push_back(future.get());
  }
  return answers;
}

std::optional<PoolReport> Pool::report(Time deadline) {
  const auto shards =
      ask_workers<ShardStats>([this](std::size_t i) { return shards_[i]->report(); }, deadline);
  if (!shards) return std::nullopt;
  PoolReport report{.name = current_.config->name,
                    .ring = followed_,
                    .ring_version = current_.source->version(),
                    .follows_store = current_.source->is_current(),
                    .clients = clients_,
                    .accepted = accepted_,
                    .refused = refused_,
                    .ejections = ejection_count_};
  for (const auto& [address, ejection] : ejections_)
    report.ejected_at[address] = ejection.unix_microseconds;
  for (const ShardStats& stats : *shards) report.stats += stats;
  return report;
}

std::optional<LoadPage> Pool::sampled_load(Time deadline) {
  auto shards = ask_workers<std::vector<KeySample>>(
      [this](std::size_t i) { return shards_[i]->recent_keys(); }, deadline);
  if (!shards) return std::nullopt;
  // A view reaches a shard before any later question, so all the samples have this one's hash.
  LoadPage page{key_hash_id(published_.ring->change.to())};
  SplitMix64 random(0);
  for (std::vector<KeySample>& periods : *shards) {
    for (KeySample& period : periods) page.sample.absorb(std::move(period), random);
  }
  return page;
}

bool Pool::wind_down(Time deadline) {
  const auto drop = [this](std::size_t i) {
    if (shards_[i] != nullptr && workers_[i]->drop(*shards_[i])) shards_[i] = nullptr;
    return shards_[i] == nullptr;
  };
  const auto all_are_gone = [&] {
    const auto answers = ask_workers<bool>(drop, deadline);
    return answers && std::ranges::count(*answers, false) == 0;
  };
  if (clients_ > 0 || !all_are_gone()) return false;
  // Asking again waits for whatever one shard had posted to another's worker.
  return all_are_gone();
}

}  // namespace keywheel::detail::proxy
