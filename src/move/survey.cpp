// Reading a fleet's keys, without writing.

#include <algorithm>

#include <fmt/core.h>

#include "move/online/phases.hpp"
#include "move/stopped/checks.hpp"

namespace keywheel {
namespace detail {
namespace {

void tally(const Move& move, const Flows& leaving, MoveSurvey& survey) {
  constexpr std::size_t most_biggest = 10;
  const Change& change = move.change;
  std::map<std::pair<NodeId, NodeId>, MoveSurvey::Flow> flows;
  std::vector<MoveSurvey::BigKey>& biggest = survey.biggest;
  for (const auto& [source, lists] : leaving) {
    const std::uint64_t overhead = move.state(source).key_overhead;
    for (const auto& [target, keys] : lists) {
      keys.for_each([&](int database, std::span<Entry> entries) {
        for (const Entry& entry : entries) {
          const std::uint64_t bytes = entry.size + overhead;
          const NodeId from = change.from().locate(entry.key);
          MoveSurvey::Flow& flow = flows[{from, change.to().locate(entry.key)}];
          ++flow.keys;
          flow.bytes += bytes;
          if (biggest.size() == most_biggest && bytes <= biggest.back().bytes) continue;
          biggest.insert(
              std::ranges::upper_bound(biggest, bytes, std::greater(), &MoveSurvey::BigKey::bytes),
              {std::string(entry.key), database, change.from().node(from).name, bytes});
          if (biggest.size() > most_biggest) biggest.pop_back();
        }
      });
    }
  }
  for (const auto& [nodes, flow] : flows) {
    survey.keys += flow.keys;
    survey.flows.push_back({change.from().node(nodes.first).name,
                            change.to().node(nodes.second).name, flow.keys, flow.bytes});
  }
  std::ranges::stable_sort(survey.flows, std::greater(), &MoveSurvey::Flow::bytes);
}

void take_survey(Run& run, const Cluster& before, const Cluster& after, MoveSurvey& survey) {
  const GuardedStore store(before, run.options().current_name);
  const Placement next = store.is_guarded() ? successor(store, after) : Placement(after);
  const bool is_moving = store.is_guarded() && store.phase() != Phase::stable;
  const bool goes_on = is_moving && place_alike(store.ring(), next);
  Move move(run, goes_on ? store.from() : store.ring(), next, store.is_guarded());
  move.look();
  Findings findings;
  std::optional<Listing> listing;
  if (is_moving) {
    for (const auto& [server, sighting] : move.sightings()) {
      if (sighting.error) findings.add(*sighting.error);
    }
    if (!goes_on && !store.epoch().relies_on_copies()) {
      findings.add(store.name(), "a migration to another ring is under way");
      findings.way("To finish it", {store.resume_command()});
    }
    listing = preflight(move, {.has_copies = true, .is_dry_run = true}, findings);
  } else {
    listing = store.is_guarded() ? preflight_online(move, store, /*is_dry_run=*/true, findings)
                                 : preflight_stopped(move, /*is_dry_run=*/true, findings);
  }
  const auto is_unseen = [&](const auto& entry) {
    return entry.second.error && !move.is_left_out(entry.first);
  };
  if (std::ranges::any_of(move.sightings(), is_unseen)) findings.raise();
  if (listing) {
    tally(move, listing->leaving, survey);
    report_strays(run, *listing);
  } else {
    run.note("The keys were not counted.");
  }
  survey.refused = !findings.empty();
  for (const std::string& cause : findings.causes())
    run.note(fmt::format("Preflight would refuse {}.", cause));
  if (survey.refused) survey.ways = findings.ways();
  if (survey.refused || !listing) return;
  for (const auto& [target, lists] : listing->arrived) {
    const bool are_copies = is_moving || move.latest() != nullptr;
    run.note(fmt::format("{} holds keys that it does not own yet ({}), which {}.", target,
                         count_keys(lists), are_copies ? "were copied to it" : "would be deleted"));
  }
}

/// Takes out each key that is not on its owner, if its owner has it too.
void keep_one_copy(Servers& servers, const Placement& ring, const std::string& server, int database,
                   std::vector<std::string_view>& keys) {
  std::map<std::string, std::vector<std::string_view>> by_owner;
  std::erase_if(keys, [&](std::string_view key) {
    if (key.starts_with(reserved_prefix)) return true;
    const std::string& owner = ring.node(ring.locate(key)).endpoint();
    if (owner == server || !servers.can_name(key)) return false;
    by_owner[owner].push_back(key);
    return true;
  });
  for (const auto& [owner, theirs] : by_owner) {
    const std::vector<bool> held = servers.holds(owner, database, theirs);
    for (std::size_t i = 0; i < theirs.size(); ++i) {
      if (!held[i]) keys.push_back(theirs[i]);
    }
  }
}

}  // namespace
}  // namespace detail

MoveSurvey survey_move(const Cluster& before, const Cluster& after,
                       const MigrationOptions& options) {
  MoveSurvey survey;
  survey.summary = detail::Run::of(
      options, [&](detail::Run& run) { detail::take_survey(run, before, after, survey); });
  return survey;
}

void for_each_live_key(const Cluster& cluster, const MigrationOptions& options,
                       const std::function<void(std::span<const std::string_view>)>& visit) {
  const detail::GuardedStore store(cluster, options.current_name);
  const Cluster& ring = store.ring().cluster();
  detail::Backend backend(ring, ring, options.servers);
  const std::vector<std::string> servers = store.servers();
  std::mutex visiting;
  const MigrationSummary summary = detail::Run::of(options, [&](detail::Run& run) {
    std::uint64_t total = 0;
    for (const auto& [server, sighting] : look_at(run, backend, servers)) {
      if (sighting.error) throw Error(*sighting.error);
      total += sighting.state.keys;
    }
    run.begin("list", total);
    run.for_each(servers, [&](const std::string& server) {
      const std::unique_ptr<detail::Servers> links = backend.connect();
      const auto visit_once = [&](int database, std::span<detail::Entry> entries) {
        std::vector<std::string_view> keys = keys_of(entries);
        detail::keep_one_copy(*links, store.ring(), server, database, keys);
        run.looked_at(entries.size());
        const std::lock_guard lock(visiting);
        visit(keys);
      };
      links->list(server, visit_once, UINT64_MAX);
    });
  });
  if (!summary.complete)
    throw Error(ErrorCode::unavailable, "the listing of the keys was stopped before its end");
}

}  // namespace keywheel
