#include "move/online/copy_phase.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "fence/topology.hpp"
#include "move/copy.hpp"
#include "move/redis/servers.hpp"
#include "move/sweep.hpp"

namespace keywheel::detail {
namespace {

/// Whether the server has lost nothing since the migration began.
bool is_whole(const Move& move, const std::string& server) {
  return move.record(server) != nullptr && move.record(server)->whole;
}

Flows marked_on_target(const Move& move, const Flows& flows) {
  FlowCollector marked;
  move.for_each_flow(flows, [&](Servers&, const std::string& source, const std::string& target,
                                const KeyList& keys) {
    RedisServers servers(move.backend);
    KeyList list;
    keys.for_each([&](int database, std::span<Entry> entries) {
      const std::vector<bool> marks =
          servers.marked(target, database, move.backend.marks, keys_of(entries));
      for (std::size_t i = 0; i < entries.size(); ++i) {
        if (marks[i]) list.add(database, entries[i]);
      }
    });
    marked.add(source, target, std::move(list));
  });
  return marked.take();
}

/// An earlier attempt's, whose originals a writer that is not fenced has deleted.
void delete_outdated_copies(const Move& move) {
  Flows arrived = list_keys(move, move.targets, /*measured=*/false).arrived;
  for (auto& [target, lists] : arrived)
    std::erase_if(lists, [&](const auto& flow) { return !is_whole(move, flow.first); });
  Flows outdated = reversed(lacking_on_other(move, arrived));
  // Asked last, as what a source has lost in this very attempt would pass for deleted too.
  const std::unique_ptr<Servers> servers = move.connect();
  std::erase_if(outdated, [&](const auto& held) {
    const ServerState now = servers->state(held.first);
    return move.has_restarted(now) || move.evicted(now) > 0;
  });
  copy_keys(move, outdated, CopyMode::mirror);
}

/// Going back, only these can differ from what their first owners still hold.
void copy_marked_keys(const Move& move) {
  FlowCollector marked;
  move.run.for_each(move.sources, [&](const std::string& source) {
    KeyLists lists;
    RedisServers(move.backend)
        .list_marks(source, move_marks, [&](int database, std::span<Entry> entries) {
          for (const Entry& entry : entries) {
            if (move.change.role(source, entry.key) == Change::Role::leaves)
              lists.try_emplace(move.change.target(entry.key), move.targets.size())
                  .first->second.add(database, entry);
          }
          move.run.looked_at(0);
        });
    marked.add(source, std::move(lists));
  });
  copy_keys(move, marked.take(), CopyMode::mirror);
}

/// If a first owner has lost data, the earlier copies of its keys may be the newer values, or the
/// only ones. So nothing of its is replaced; and the keys whose two values differ are returned.
Flows copy_leaving(Move& move, bool reverting, const Flows& leaving, Ledger& ledger) {
  Flows usual;
  Flows doubtful;
  for (const auto& [source, lists] : leaving) {
    for (const auto& [target, keys] : lists)
      (is_whole(move, reverting ? target : source) ? usual : doubtful)[source].emplace(target,
                                                                                       keys);
  }
  Copied copied;
  const auto copy = [&] {
    copy_keys(move, usual, reverting ? std::nullopt : std::optional(CopyMode::replace), copied);
    if (!doubtful.empty()) copy_keys(move, doubtful, CopyMode::add, copied);
  };
  // A whole ledger from an earlier attempt tells more than a part of this one's would.
  const auto has_ledger = [&](const std::string& target) {
    return move.record(target)->ledger_is_whole;
  };
  reverting || std::ranges::any_of(move.targets, has_ledger) ? copy()
                                                             : keeping_a_ledger(move, copied, copy);
  ledger = {copied.read.take(), {move.targets.begin(), move.targets.end()}};
  Ledger contested{differing(move, copied.existing.take())};
  // A client may have taken one over, and written it, since it was found there.
  contested.omit(marked_on_target(move, contested.flows));
  for (auto& [source, lists] : contested.flows)
    std::erase_if(lists, [](const auto& flow) { return flow.second.size() == 0; });
  std::erase_if(contested.flows, [](const auto& held) { return held.second.empty(); });
  return std::move(contested.flows);
}

/// Sources that have gone back to before the migration lost their fence with it.
std::vector<std::string> unfenced_sources(const Move& move) {
  std::vector<std::string> sources = move.sources;
  std::erase_if(sources, [&](const std::string& source) {
    // That of any attempt will do, as one may have been killed before it reached this server.
    const std::optional<Record>& own = move.state(source).record;
    return move.latest() == nullptr || (own && own->move == move.latest()->move);
  });
  return sources;
}

/// Adds the keys of these sources that clients have written on the new ring. A client of the old
/// one may have written them later.
Flows with_marked_keys(const Move& move, const Flows& contested, const Ledger& ledger,
                       const std::vector<std::string>& sources) {
  Flows theirs;
  for (const std::string& source : sources) {
    if (ledger.flows.contains(source)) theirs.emplace(source, ledger.flows.at(source));
  }
  FlowCollector all;
  for (const auto& [source, lists] : contested) all.add(source, lists);
  for (const auto& [source, lists] : marked_on_target(move, theirs)) all.add(source, lists);
  return all.take();
}

[[noreturn]] void refuse_doubts(const Move& move, const GuardedStore& store, const Audit& found,
                                const Flows& contested) {
  Findings findings;
  for (const auto& [source, lists] : contested) {
    findings.add(
        source,
        fmt::format(
            "its values of moving keys differ from those on the other server ({}, such as {}), "
            "and one of the two has restarted or lost data",
            count_keys(lists), example_key(lists)));
  }
  if (contested.empty()) {
    explain(move, found, findings);
    findings.way("Nothing was deleted. Once that writer is stopped", {store.resume_command()});
    if (store.phase() == Phase::move)
      findings.way("To go back to the ring that it uses",
                   {{Term::migrate, store.name(), Term::revert}});
  }
  offer_ways_forward(move, found, store.resume_command(), findings);
  findings.raise();
}

}  // namespace

void begin_online_attempt(Move& move, bool goes_on) {
  const bool has_records = goes_on && move.latest() != nullptr;
  move.begin_attempt(has_records ? std::string(move.latest()->move)
                                 : fmt::format("online {}", unix_time()));
  // Format 1 kept none, so nothing shows what the servers have lost.
  if (goes_on && !has_records)
    move.update_records([](const std::string&, Record& record) { record.whole = false; });
}

Flows written_on_both_sides(const Move& move, const GuardedStore& store, bool allowed) {
  const Ledger ledger = load_ledger(move);
  if (ledger.flows.empty()) return {};
  Audit found = audit(move, Side::originals, ledger, {.assumes_unchanged = true});
  Audit both;
  for (const Doubt doubt : {Doubt::written, Doubt::removed}) {
    if (Flows flows = marked_on_target(move, found.doubts[doubt]); !flows.empty())
      both.doubts.emplace(doubt, std::move(flows));
  }
  if (allowed || both.doubts.empty()) return both.all_doubts();
  Findings findings;
  explain(move, both, findings);
  findings.add(
      store.name(),
      "clients have used those keys on their new owners too, so only you can merge the two values");
  offer_ways_forward(move, both, store.resume_command(), findings);
  findings.last_way(
      fmt::format("To go back to the old ring with the new owners' values; this discards {}",
                  counted(both.count(), "write")),
      {Request{Term::migrate, store.name(), Term::revert} + discard_flags});
  findings.raise();
}

void give_back_lost_keys(const Move& move) {
  if (std::ranges::all_of(move.sources,
                          [&](const std::string& source) { return is_whole(move, source); }))
    return;
  Flows arrived = list_keys(move, move.targets, /*measured=*/true).arrived;
  for (auto& [target, lists] : arrived)
    std::erase_if(lists, [&](const auto& flow) { return is_whole(move, flow.first); });
  copy_keys(move, arrived, CopyMode::add);
}

std::optional<Audit> copy_phase(Move& move, const GuardedStore& store,
                                std::optional<Listing> listing, Ledger& ledger) {
  const bool force = move.run.options().force;
  const bool reverting = store.phase() == Phase::revert;
  const bool is_resumed = !listing && !reverting;
  const Flows both = is_resumed ? written_on_both_sides(move, store, force) : Flows();
  const std::vector<std::string> unfenced = unfenced_sources(move);
  begin_online_attempt(move, /*goes_on=*/true);
  if (!listing) listing.emplace();
  if (is_resumed) delete_outdated_copies(move);
  if (reverting) copy_marked_keys(move);
  move.connect()->share_code(move.sources, move.targets, nullptr);
  refresh_listing(move, *listing);
  report_strays(move.run, *listing);
  Flows contested = copy_leaving(move, reverting, listing->leaving, ledger);
  if (is_resumed) contested = with_marked_keys(move, contested, ledger, unfenced);
  if (move.run.any_failed()) {
    move.run.note(
        "Nothing was deleted, and clients go on working. Mend the cause and run the command "
        "again.");
    return std::nullopt;
  }
  for (const Flows* doubted : {&both, &std::as_const(contested)}) {
    ledger.omit(*doubted);
    for (const auto& [source, lists] : *doubted) move.unwatch(source);
  }
  save_ledger(move, ledger);
  move.look_again();
  Findings findings;
  check_stillness(move, findings);
  findings.way("Nothing was deleted, and clients go on working. Once that is mended",
               {store.resume_command()});
  findings.refuse();
  Audit found =
      audit(move, Side::originals, ledger, {.is_fresh = true, .is_going_back = reverting});
  if (!found.doubts.empty() && !force) refuse_doubts(move, store, found, contested);
  move.update_records(
      [](const std::string&, Record& record) { record.stage = Record::Stage::copied; });
  return found;
}

}  // namespace keywheel::detail
