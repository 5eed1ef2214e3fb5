#include "move/move.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/format.h>

#include "core/addresses.hpp"
#include "core/text.hpp"
#include "fence/topology.hpp"

namespace keywheel::detail {

std::string anywhere(const std::string& ring) {
  std::error_code missing;
  return std::filesystem::is_regular_file(ring, missing)
             ? std::filesystem::absolute(ring).lexically_normal().string()
             : ring;
}

Sightings look_at(Run& run, Backend& backend, const std::vector<std::string>& servers) {
  Sightings sightings;
  for (const std::string& server : servers) sightings.try_emplace(server);
  run.for_each(servers, [&](const std::string& server) {
    const std::unique_ptr<Servers> links = backend.connect();
    try {
      sightings.at(server).state = links->state(server);
    } catch (const Error& error) {
      sightings.at(server).error = error;
    }
  });
  return sightings;
}

std::optional<Record> latest_record(const Sightings& sightings, bool online) {
  std::optional<Record> latest;
  std::optional<std::uint64_t> finished;
  for (const auto& [server, sighting] : sightings) {
    const ServerState& found = sighting.state;
    if (found.finished) finished = std::max(finished.value_or(0), found.finished->serial);
    if (!found.record || found.record->is_online() != online) continue;
    if (!latest || std::pair(found.record->serial, found.record->stage) >
                       std::pair(latest->serial, latest->stage)) {
      latest = found.record;
    }
  }
  // Format 1 has no serial, and left nothing when it finished.
  if (latest && latest->serial > 0 && finished >= latest->serial) latest.reset();
  return latest;
}

Error two_names(const std::string& server, const std::string& other) {
  return {ErrorCode::invalid,
          fmt::format("{}: it is the same server as {}; one server under two names would lose its "
                      "keys, so give its nodes one address",
                      server, other)};
}

Move::Move(Run& its_run, const Placement& from, const Placement& to, bool online)
    : run(its_run),
      change(from, to),
      backend(from.cluster(), to.cluster(), run.options().servers),
      is_cache(to.cluster().data == Data::cache ||
               (online ? backend.is_memcached : from.cluster().data == Data::cache)),
      sources(change.sources()),
      targets(change.targets()) {
  backend.keeps_usage = is_cache && !online;
  if (online) backend.marks = marks_of(Phase::move, is_cache);
  std::ranges::set_union(sources, targets, std::back_inserter(involved));
  for (const Placement* ring : {&from, &to}) {
    for (const Node& node : ring->cluster().nodes) ++node_counts_[node.endpoint()];
  }
}

void Move::look() {
  sightings_ = look_at(run, backend, change.servers());
  for (const auto& [server, sighting] : sightings_) backend.epochs[server] = sighting.state.epoch;
  latest_ = latest_record(sightings_, is_online());
}

void Move::measure_load() {
  constexpr std::chrono::milliseconds sample{20};
  if (run.options().rate > 0) return;
  const auto began = steady_time();
  const Sightings before = look_at(run, backend, involved);
  sleep_for(sample);
  const Sightings after = look_at(run, backend, involved);
  const std::chrono::duration<double> time = steady_time() - began;
  for (const auto& [server, sighting] : after) {
    // Looking takes a few commands too.
    const std::uint64_t base = before.at(server).state.commands + 10;
    const auto commands = static_cast<double>(std::max(sighting.state.commands, base) - base);
    if (!before.at(server).error)
      backend.courtesy.note_load(server, static_cast<std::uint64_t>(commands / time.count()));
  }
}

void Move::look_again() {
  for (auto& [server, sighting] : look_at(run, backend, involved)) {
    if (sighting.error) throw Error(*sighting.error);
    sightings_[server] = std::move(sighting);
  }
}

std::int64_t Move::now(const std::string& server) const {
  return unix_time() + state(server).clock_offset + Backend::clock_slack;
}

void Move::leave_out(const std::string& server) {
  left_out_.insert(server);
  for (std::vector<std::string>* servers : {&sources, &targets, &involved})
    std::erase(*servers, server);
}

const Record* Move::record_in(const ServerState& found) const noexcept {
  const bool is_latest = latest_ && found.record && found.record->serial == latest_->serial &&
                         found.record->move == latest_->move;
  if (!is_latest) return nullptr;
  const bool lacks_a_part =
      is_online() && !is_cache && found.record->nodes < node_count(found.address);
  return lacks_a_part ? nullptr : &*found.record;
}

std::uint64_t Move::node_count(const std::string& server) const noexcept {
  const auto found = node_counts_.find(server);
  return found == node_counts_.end() ? 0 : found->second;
}

bool Move::has_anothers_data(const ServerState& found) const noexcept {
  // Format 1 kept no address.
  if (!found.record || found.record->server.empty() || found.record->server == found.address)
    return false;
  // Online, a failover gives the heir's record its new address.
  return is_online() || sightings_.contains(found.record->server);
}

bool Move::has_restarted(const ServerState& found) const noexcept {
  if (const Record* own = record_in(found)) return own->boot != found.boot;
  // It has lost its record: by evicting it, unless it is too young or never evicted anything.
  const bool is_young =
      latest_ && latest_->serial > 0 &&
      found.started > static_cast<std::int64_t>(latest_->serial) + Backend::clock_slack;
  return is_young || found.evictions == 0;
}

std::uint64_t Move::evicted(const ServerState& found) const noexcept {
  const Record* own = record_in(found);
  const bool counts_on =
      own != nullptr && own->boot == found.boot && own->evictions <= found.evictions;
  return found.evictions - (counts_on ? own->evictions : 0);
}

Trust Move::trust(const ServerState& found, Side side) const noexcept {
  if (is_cache) return Trust::all;
  const Record* own = record_in(found);
  const bool is_complete =
      own != nullptr && !has_anothers_data(found) &&
      (side == Side::originals ? own->stage >= Record::Stage::copied : own->whole);
  if (is_complete) {
    if (evicted(found) > 0 || own->has_gaps) return Trust::present;
    // What it evicted before a reset or a restart, it no longer says.
    if (!has_restarted(found)) return found.traffic < own->traffic ? Trust::present : Trust::all;
    // A replica that Sentinel promotes is taken to have its primary's settings.
    if (is_sentinel(own->server) && !found.can_evict) return Trust::all;
    // A restart may have lifted its limit too. A guarded server may evict only keys that expire.
    return is_online() && !found.can_evict ? Trust::lasting : Trust::present;
  }
  // Online, clients are kept from a server that has gone back, until it has been given its keys.
  const bool may_be_old =
      own != nullptr ? side == Side::copies : has_restarted(found) && !backend.is_memcached;
  return may_be_old && !is_online() ? Trust::equal : Trust::present;
}

void Move::store_record(Servers& servers, const std::string& server, Record record) {
  // Another server's record must not come to vouch for this one.
  if (is_online() && !record.server.empty() && record.server != server) record.has_gaps = true;
  record.server = server;
  record.nodes = std::max(record.nodes, node_count(server));
  record.traffic = std::max(record.traffic, state(server).traffic);
  record.count = quiet_count(server);
  ++record.count.writes;
  try {
    if (!servers.put_record(server, record, is_cache ? nullptr : &state(server)) && !is_cache)
      throw Error(ErrorCode::limit, server + ": it has no room for the record of the move");
  } catch (const Error& error) {
    if (error.code() != ErrorCode::conflict || is_online()) throw;
    // A record that was evicted meanwhile stays gone, as its absence is what tells of the loss.
    ServerState now = servers.state(server);
    if (now.record || now.boot != state(server).boot || now.evictions <= state(server).evictions)
      throw;
    sightings_.at(server).state = std::move(now);
    return;
  }
  sightings_.at(server).state.record = std::move(record);
}

void Move::begin_attempt(const std::string& id) {
  auto serial = static_cast<std::uint64_t>(unix_time());
  for (const auto& [server, sighting] : sightings_) {
    for (const std::optional<Record>& earlier : {sighting.state.record, sighting.state.finished})
      serial = std::max(serial, earlier ? earlier->serial + 1 : 0);
  }
  const bool goes_on = latest_ && latest_->move == id;
  const Record common{.serial = serial,
                      .move = id,
                      .current = anywhere(run.options().current_name),
                      .next = anywhere(run.options().next_name),
                      .fingerprint = change.to().fingerprint(),
                      .ring = ring_id(change.to())};
  const std::unique_ptr<Servers> servers = connect();
  for (const std::string& server : involved) {
    Record next = common;
    next.boot = state(server).boot;
    next.evictions = state(server).evictions;
    // An attempt that was cut short may have reached only some of the servers.
    const std::optional<Record>& own = state(server).record;
    const bool is_ours = own && own->move == id;
    next.whole = !goes_on || (is_ours && own->whole && own->evictions == next.evictions &&
                              own->boot == next.boot);
    next.frozen = goes_on && next.whole && is_online();
    if (goes_on && is_ours) {
      next.ledger = own->ledger;
      next.ledger_parts = own->ledger_parts;
      next.ledger_is_whole = own->ledger_is_whole;
    }
    store_record(*servers, server, std::move(next));
  }
  latest_ = common;
}

void Move::update_records(const std::function<void(const std::string&, Record&)>& edit) {
  std::vector<std::string> in_order = targets;
  std::ranges::set_difference(sources, targets, std::back_inserter(in_order));
  const std::unique_ptr<Servers> servers = connect();
  for (const std::string& server : in_order) {
    const Record* own = record(server);

    if (own == nullptr && (!is_cache || !latest_)) continue;
    Record next = own != nullptr ? *own : *latest_;
    if (own == nullptr) {
      next.boot = state(server).boot;
      next.ledger = next.ledger_parts = 0;
      next.witness.clear();
    }
    edit(server, next);
    latest_->stage = std::max(latest_->stage, next.stage);
    store_record(*servers, server, std::move(next));
  }
}

void Move::watch(const std::vector<std::string>& servers) const {
  run.for_each(servers, [&](const std::string& server) {
    WriteCount count = connect()->state(server).count;
    count.writes -= backend.own_writes(server);
    const std::lock_guard lock(quiet_mutex_);
    quiet_[server] = std::move(count);
  });
}

void Move::watch_from_records() {
  for (const std::string& server : involved) {
    const Record* own = record(server);
    if (own == nullptr) continue;
    quiet_[server] = {own->count.period, own->count.writes - backend.own_writes(server)};
  }
}

void Move::unwatch(const std::string& server) const {
  const std::lock_guard lock(quiet_mutex_);
  quiet_.erase(server);
}

WriteCount Move::quiet_count(const std::string& server) const {
  const std::lock_guard lock(quiet_mutex_);
  const auto found = quiet_.find(server);
  if (found == quiet_.end()) return {};
  return {found->second.period, found->second.writes + backend.own_writes(server)};
}

void Move::for_each_flow(const Flows& flows, const FlowWork& work) const {
  std::vector<std::string> holders;
  for (const auto& [holder, lists] : flows) holders.push_back(holder);
  run.for_each(holders, [&](const std::string& holder) {
    const std::unique_ptr<Servers> servers = connect();
    for (const auto& [other, keys] : flows.at(holder)) {
      work(*servers, holder, other, keys);
      servers->forget(other);
    }
  });
}

Request Move::command() const {
  const Request words{Term::migrate, run.options().current_name, run.options().next_name};
  return is_online() ? words : words + Request{Term::writers_stopped};
}

void FlowCollector::add(const std::string& holder, const std::string& other, KeyList keys) {
  if (keys.size() == 0) return;
  const std::lock_guard lock(mutex_);
  flows_[holder][other].append(std::move(keys));
}

void FlowCollector::add(const std::string& holder, KeyLists lists) {
  for (auto& [other, keys] : lists) add(holder, other, std::move(keys));
}

std::string example_key(const KeyLists& lists) {
  std::string text;
  for (const auto& [other, keys] : lists) {
    // The first of as many shares as there can be blocks.
    keys.for_each(
        [&](int database, std::span<Entry> entries) {
          if (!text.empty()) return;
          text = detail::quoted(entries[0].key);
          if (database != 0) text += fmt::format(" in database {}", database);
        },
        0, SIZE_MAX);
  }
  return text;
}

}  // namespace keywheel::detail
