#include "move/online/epochs.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "move/copy.hpp"
#include "move/listing.hpp"
#include "move/redis/servers.hpp"

namespace keywheel::detail {
namespace {

bool lacks_its_copies(const Move& move, const Epoch& epoch, const std::string& target) {
  // A migration that format 1 began has no records.
  if (move.latest() == nullptr)
    return epoch.standing(move.backend.epochs[target]) != Epoch::Standing::older;
  const Record* record = move.record(target);
  return record == nullptr || record->stage == Record::Stage::copying;
}

}  // namespace

void set_epoch(Move& move, const std::string& server, const std::string& epoch) {
  if (move.backend.confirm_store) {
    move.connect()->assert_epoch(server, epoch);
    move.backend.epochs[server] = epoch;
  }
  if (move.backend.epochs[server] == epoch) return;
  RedisServers(move.backend).set_epoch(server, epoch, move.state(server).boot);
  move.backend.epochs[server] = epoch;
  // Whether this command raised it or a client was first, it was one write.
  move.backend.count_own_writes(server, 1);
}

void copy_what_remains(Move& move, const std::string& target, const std::string& heir,
                       CopyMode mode) {
  std::vector<std::string> sources = move.sources;
  std::erase_if(sources, [&](const std::string& source) {
    return source == target || source == heir || move.sightings().at(source).error;
  });
  Flows flows;
  for (auto& [source, lists] : list_keys(move, sources, /*measured=*/true).leaving) {
    if (lists.contains(target)) flows[source].emplace(heir, std::move(lists.at(target)));
  }
  move.connect()->share_code(sources, {heir}, nullptr);
  copy_keys(move, flows, mode);
  if (move.run.any_failed())
    throw Error(ErrorCode::server, heir + ": it would not take the keys that it had lost");
  move.run.note(fmt::format(
      "{} was given {} from the old copies that remained. Later writes to them, and keys "
      "whose old copies were gone, are not among those.",
      heir, counted(count_keys(flows))));
}

void admit_all(Move& move, const GuardedStore& store) {
  const Epoch epoch = store.epoch();
  const Record* latest = move.latest();
  const bool has_all_sources = std::ranges::none_of(move.sources, [&](const std::string& source) {
    return move.sightings().at(source).error.has_value();
  });
  for (const std::string& server : store.servers()) {
    const ServerState& state = move.state(server);
    const Epoch::Standing standing = epoch.standing(move.backend.epochs[server]);
    if (move.sightings().at(server).error || state.is_replica ||
        standing == Epoch::Standing::current)
      continue;
    // A failover raises the epoch within a phase. Clients may have written to a server that was in
    // the phase already, whatever a second mover has left in the records.
    const auto is_new_to_phase = [&] {
      return standing != Epoch::Standing::older ||
             store.has_changed_phase_since(StoredEpoch(move.backend.epochs[server]));
    };
    // A snapshot from an earlier migration has that one's marks, which would hide keys from this.
    if (latest != nullptr && state.record && state.record->move != latest->move &&
        is_new_to_phase())
      RedisServers(move.backend).erase_marks(server);
    if (epoch.relies_on_copies() && std::ranges::binary_search(move.targets, server) &&
        lacks_its_copies(move, epoch, server) && is_new_to_phase()) {
      if (!has_all_sources) continue;
      // No client has used it since it went back, so what it has unmarked is no newer than the old
      // copies. One that has only lost its epoch may have newer values.
      copy_what_remains(move, server, server,
                        standing == Epoch::Standing::older ? CopyMode::replace : CopyMode::add);
      if (latest != nullptr) {
        move.store_record(*move.connect(), server,
                          {.serial = latest->serial,
                           .stage = Record::Stage::copied,
                           .move = latest->move,
                           .boot = state.boot,
                           .evictions = state.evictions});
      }
    }
    if (store.phase() == Phase::revert && !move.is_cache && standing == Epoch::Standing::missing &&
        has_all_sources)
      copy_what_remains(move, server, server, CopyMode::add);
    set_epoch(move, server, epoch.text());
  }
}

bool dismiss(Move& move, const GuardedStore& store, const std::string& server,
             std::uint64_t epoch) {
  try {
    if (move.sightings().at(server).error) return false;
    set_epoch(move, server, fmt::format("{} {} {}", store.guard().fleet, epoch, has_left));
    return true;
  } catch (const Error&) {
    return false;
  }
}

void become_stable(Move& move, GuardedStore& store) {
  std::vector<std::string> departed = move.change.servers();
  std::erase_if(departed,
                [&](const std::string& server) { return !node_at(store.ring(), server).empty(); });
  // No later command will know of these. The others' ledgers are needed until the ring is stable.
  for (const std::string& server : departed) erase_migration(move, server);
  store.enter(move, Phase::stable, store.ring().cluster(), {});
  admit_all(move, store);
  for (const std::string& server : departed) dismiss(move, store, server, store.guard().epoch - 1);
  for (const std::string& server : store.servers()) erase_migration(move, server);
}

void erase_migration(const Move& move, const std::string& server) {
  if (move.backend.is_memcached) return;
  RedisServers servers(move.backend);
  servers.erase_marks(server);
  erase_ledger(move, servers, server);
  if (const std::optional<Record>& record = move.state(server).record)
    servers.erase_record(server, *record);
}

}  // namespace keywheel::detail
