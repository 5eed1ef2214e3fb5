#include "move/preflight.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/addresses.hpp"
#include "move/copy.hpp"
#include "move/sweep.hpp"

namespace keywheel::detail {
namespace {

/// Fewer strays than this say nothing about a ring.
constexpr std::uint64_t telling_strays = 20;
/// What the mover's connections and a batch of replies take on a Redis server.
constexpr std::uint64_t working_bytes = 1'500'000;

void offer_cache(const Move& move, Findings& findings) {
  findings.last_way(
      "If it is a cache, whose keys may be lost",
      {{Term::set, move.run.options().next_name, Term::data, "cache"}, move.command()});
}

/// A source holds a value twice over while it sends it. Returns whether all have that room.
bool check_source_room(const Move& move, const std::map<std::string, std::uint64_t>& largest,
                       Findings& findings) {
  bool all_have = true;
  for (const std::string& source : move.sources) {
    const ServerState& state = move.state(source);
    // memcached sends a value from where it lies, but the record takes a chunk.
    const std::uint64_t needed = move.backend.is_memcached  ? state.limit / 10
                                 : largest.contains(source) ? working_bytes + 2 * largest.at(source)
                                                            : working_bytes;
    if (move.is_cache || move.run.options().force || !state.evicts || state.has_room(needed))
      continue;
    findings.add(source,
                 fmt::format("it uses {} of {}, and needs {} free to send its keys, or it would "
                             "evict some; give it more memory",
                             megabytes(state.used), megabytes(state.limit), megabytes(needed)),
                 ErrorCode::limit);
    offer_cache(move, findings);
    all_have = false;
  }
  return all_have;
}

void check_room(const Move& move, const Listing& listing, Findings& findings) {
  constexpr std::uint64_t ledger_bytes = 20;
  std::map<std::string, std::uint64_t> largest;
  std::map<std::string, std::uint64_t> largest_coming;
  std::map<std::string, std::int64_t> growth;
  for (const auto& held : listing.leaving) {
    const std::string& source = held.first;
    const std::uint64_t overhead = move.state(source).key_overhead + ledger_bytes;
    for (const auto& flow : held.second) {
      if (!move.state(source).evicts && move.state(flow.first).limit == 0) continue;
      std::uint64_t bytes = 0;
      std::uint64_t most = 0;
      flow.second.for_each([&](int, std::span<Entry> entries) {
        for (const Entry& entry : entries) {
          bytes += entry.size + overhead + entry.key.size();
          most = std::max(most, entry.size);
        }
      });
      growth[flow.first] += static_cast<std::int64_t>(bytes);
      largest[source] = std::max(largest[source], most);
      largest_coming[flow.first] = std::max(largest_coming[flow.first], most);
    }
  }
  // What has arrived is a copy that was made already, or a stray that must go first.
  for (const auto& held : listing.arrived) {
    for (const auto& [source, keys] : held.second) {
      keys.for_each([&](int, std::span<Entry> entries) {
        for (const Entry& entry : entries)
          growth[held.first] -=
              static_cast<std::int64_t>(entry.size + move.state(held.first).key_overhead);
      });
    }
  }
  check_source_room(move, largest, findings);
  for (const auto& [target, bytes] : growth) {
    const ServerState& state = move.state(target);
    const std::uint64_t needed =
        std::max<std::int64_t>(bytes, 0) + (move.backend.is_memcached ? 0 : largest_coming[target]);
    if (move.is_cache || !largest_coming.contains(target) || largest_coming[target] == 0 ||
        state.has_room(needed)) {
      continue;
    }
    findings.add(target,
                 fmt::format("it would need about {}, over its limit of {}, and would evict or "
                             "refuse keys; give it more memory",
                             megabytes(state.used + needed), megabytes(state.limit)),
                 ErrorCode::limit);
    offer_cache(move, findings);
  }
}

Error does_not_describe(const Move& move, const Flows& lost, std::uint64_t total) {
  return {
      ErrorCode::invalid,
      fmt::format("{}: this ring does not describe these servers. Of {}, {} are on a server that "
                  "does not own them and not on the one that does, such as {} on {}. Check its "
                  "scheme, its options and any prefix that clients add to keys",
                  move.run.options().current_name, counted(total), count_keys(lost),
                  example_key(lost.begin()->second), lost.begin()->first)};
}

std::uint64_t count_owned(const Listing& listing) {
  std::uint64_t count = 0;
  for (const auto& [server, keys] : listing.owned) count += keys;
  return count;
}

/// Gives each stray to its owner unless that has the key, and deletes those that it now has alike.
void send_strays_home(const Move& move, Flows strays) {
  for (auto& [server, lists] : strays)
    std::erase_if(lists, [&](const auto& flow) { return move.is_left_out(flow.first); });
  Copied copied;
  copy_keys(move, strays, CopyMode::add, copied);
  Ledger at_home{copied.read.take()};
  at_home.omit(differing(move, copied.existing.take()));
  at_home.omit(lacking_on_other(move, at_home.flows));
  move.for_each_flow(at_home.flows, [&](Servers& servers, const std::string& server,
                                        const std::string&, const KeyList& keys) {
    keys.for_each([&](int database, std::span<Entry> entries) {
      move.run.paced(entries, [&](std::span<Entry> batch) {
        move.run.deleted(servers.erase_unchanged(server, database, batch));
      });
    });
  });
}

void check_ring_fits(const Move& move, const Listing& listing, Findings& findings) {
  const std::uint64_t owned = count_owned(listing);
  const auto is_telling = [&](std::uint64_t strays) {
    return strays >= telling_strays && 2 * strays > owned;
  };
  if (move.run.options().force) return;
  FlowCollector all;
  for (const auto& [server, lists] : listing.strays) all.add(server, lists);
  // With a move under way, those that have arrived are its own.
  if (move.latest() == nullptr) {
    for (const auto& [server, lists] : listing.arrived) all.add(server, lists);
  }
  const Flows misplaced = all.take();
  if (!is_telling(count_keys(misplaced))) return;
  const Flows lost = lacking_on_other(move, misplaced);
  if (!is_telling(count_keys(lost))) return;
  findings.add(does_not_describe(move, lost, owned + count_keys(misplaced)));
  findings.last_way("If the ring is right, and those keys are left over",
                    {move.command() + force_flag});
}

/// A server that comes back to a ring holds keys that it will own again. One that joins with many
/// others besides is likely to be another pool's.
bool any_joiner_looks_foreign(const Move& move, const Listing& listing) {
  return std::ranges::any_of(listing.arrived, [&](const auto& held) {
    const auto others = listing.strays.find(held.first);
    return node_at(move.change.from(), held.first).empty() && others != listing.strays.end() &&
           4 * count_keys(others->second) > count_keys(held.second);
  });
}

void check_dormant_keys(const Move& move, const Listing& listing, Findings& findings) {
  const MigrationOptions& options = move.run.options();
  if (listing.arrived.empty() || (options.delete_strays && (options.force || move.is_online())))
    return;
  const std::uint64_t only_copies = count_keys(lacking_on_other(move, listing.arrived));
  // Then the targets hold more of the moving keys than the sources do.
  const bool looks_moved = !move.is_online() && only_copies > count_keys(listing.leaving);
  const bool may_drop = move.is_cache && !any_joiner_looks_foreign(move, listing);
  if (!looks_moved && (may_drop || options.delete_strays)) return;
  explain_dormant_keys(move, listing.arrived, move.command(), looks_moved || options.force,
                       findings);
}

}  // namespace

void explain_dormant_keys(const Move& move, const Flows& dormant, const Request& again,
                          bool with_force, Findings& findings) {
  const MigrationOptions& options = move.run.options();
  for (const auto& [target, lists] : dormant) {
    findings.add(target, fmt::format("it holds keys that it does not own yet ({}, such as {}), and "
                                     "clients would begin to read them when it does",
                                     count_keys(lists), example_key(lists)));
  }
  // A move from the present ring to itself sees only that ring's servers.
  Flows on_members = dormant;
  std::erase_if(on_members,
                [&](const auto& held) { return node_at(move.change.from(), held.first).empty(); });
  if (!move.is_online()) {
    findings.way("If clients already use the new ring, they are its data; to see what is left over",
                 {{Term::migrate, options.next_name, options.next_name, Term::writers_stopped}});
  } else if (!on_members.empty()) {
    findings.way("To see them all first, and save any that matter",
                 {{Term::migrate, options.current_name, options.current_name}});
  }
  const std::uint64_t homeless = count_keys(lacking_on_other(move, on_members));
  if (homeless > 0 && !move.is_cache) {
    const Request same_ring{Term::migrate, options.current_name, options.current_name,
                            Term::refill};
    findings.way(
        fmt::format("To give those that their present owner lacks ({}) to that owner, as they are",
                    homeless),
        {move.is_online() ? same_ring : same_ring + Request{Term::writers_stopped}});
  }
  for (const auto& [target, lists] : dormant) {
    if (!on_members.contains(target))
      findings.way(fmt::format("Once the new ring has an empty server in the place of {}", target),
                   {again});
  }
  findings.last_way(
      fmt::format("If they are left over; this discards {}", counted(count_keys(dormant))),
      {with_force ? again + discard_flags : again + Request{Term::delete_strays}});
}

void erase_dormant_keys(const Move& move, const Flows& dormant) {
  if (dormant.empty()) return;
  if (move.is_cache && !move.run.options().delete_strays) {
    return drop_other_copies(move, reversed(dormant), /*only_unchanged=*/false,
                             "it was on this server before the move, so it may be out of date");
  }
  move.run.discarded(count_keys(dormant));
  erase_keys(move, dormant);
}

void explain_unfinished(const Record& record, Findings& findings) {
  // Format 1 did not keep the names.
  const std::string current = record.current.empty() ? "OLD" : record.current;
  const std::string next = record.next.empty() ? "NEW" : record.next;
  const Request words{Term::migrate, current, next, Term::writers_stopped};
  findings.add(record.server.empty() ? "a server" : record.server,
               fmt::format("it is part of an unfinished move, from {} to {}", current, next));
  const Request finish = words + Request{Term::finish};
  if (record.stage == Record::Stage::copying) {
    findings.way(
        "To complete that move, stop the writers and copy; then switch the clients and finish",
        {words, finish});
  } else {
    findings.way("If every client uses that move's new ring", {finish});
  }
  if (record.stage != Record::Stage::finishing)
    findings.way("If no client has used its new ring", {words + Request{Term::abandon}});
}

void check_ring_is_current(const Move& move, const Request& again, Findings& findings) {
  const Placement& ring = move.change.from();
  const Record* last = nullptr;
  std::string witness;
  bool all_took_part = true;
  for (const std::string& server : servers_of(ring)) {
    const Sighting& sighting = move.sightings().at(server);
    const std::optional<Record>& own = sighting.state.finished;
    all_took_part = all_took_part && own;
    if (!own || (last != nullptr && own->serial <= last->serial)) continue;
    last = &*own;
    witness = server;
  }
  // A promoted replica has a new address, and its primary's record.
  if (last == nullptr || move.run.options().force || last->ring == ring_id(ring) ||
      (last->fingerprint == ring.fingerprint() && all_took_part)) {
    return;
  }
  const MigrationOptions& options = move.run.options();
  findings.add(witness,
               fmt::format("its keys were last moved to the ring that was in {}, and {} is "
                           "another one",
                           last->next, options.current_name));
  Request from_there = again;
  from_there.at(1) = last->next;
  if (last->next == anywhere(options.current_name)) {
    findings.way(
        fmt::format("It has been edited since. Once it is as it was, with the fingerprint {}",
                    last->fingerprint),
        {again});
  } else {
    findings.way("If clients use that ring", {from_there});
  }
  findings.last_way(
      fmt::format("If they have gone to {} since, without moving the keys", options.current_name),
      {again + force_flag});
}

std::optional<Listing> preflight(const Move& move, PreflightRules rules, Findings& findings) {
  std::vector<std::string> reachable;
  bool can_list = true;
  for (const auto& [server, sighting] : move.sightings()) {
    if (move.is_left_out(server)) continue;
    sighting.error ? void(can_list = false) : reachable.push_back(server);
  }
  try {
    check_addresses(move.change.to().cluster());
  } catch (const Error& error) {
    findings.add(error.within(move.run.options().next_name));
  }
  const std::unique_ptr<Servers> servers = move.connect();
  if (!servers->check_servers(move, reachable, findings) || !can_list) return std::nullopt;
  servers->share_code(move.sources, move.targets, &findings);
  if (!rules.is_dry_run && !check_source_room(move, {}, findings)) return std::nullopt;

  move.watch(move.involved);
  Listing listing = list_keys(move, move.involved, /*measured=*/true);
  servers->check_keys(move, listing.leaving, findings);
  check_room(move, listing, findings);
  check_ring_fits(move, listing, findings);
  if (!rules.has_copies) check_dormant_keys(move, listing, findings);
  return listing;
}

void tidy_strays(const Move& move) {
  const MigrationOptions& options = move.run.options();
  std::vector<std::string> servers;
  for (const auto& [server, sighting] : move.sightings()) {
    if (!move.is_left_out(server)) servers.push_back(server);
  }
  Findings findings;
  move.connect()->check_servers(move, servers, findings);
  findings.refuse();
  if (options.refill && !move.is_cache)
    send_strays_home(move, list_keys(move, servers, /*measured=*/false).strays);
  Listing listing = list_keys(move, servers, /*measured=*/false);
  if (options.delete_strays) {
    const Flows lost = lacking_on_other(move, listing.strays);
    std::map<std::string, std::uint64_t> by_owner;
    for (const auto& [server, lists] : lost) {
      for (const auto& [owner, keys] : lists) by_owner[owner] += keys.size();
    }
    const bool is_telling = std::ranges::any_of(by_owner, [&](const auto& entry) {
      return entry.second >= telling_strays && 2 * entry.second > listing.owned[entry.first];
    });
    if (is_telling && !options.force) {
      findings.add(
          does_not_describe(move, lost, count_owned(listing) + count_keys(listing.strays)));
      findings.way("To keep them", {move.command()});
      findings.way(fmt::format("If the ring is right; this discards {}",
                               counted(count_keys(listing.strays))),
                   {move.command() + discard_flags});
      findings.refuse();
    }
    erase_dormant_keys(move, std::exchange(listing.strays, {}));
  }
  report_strays(move.run, listing);
}

}  // namespace keywheel::detail
