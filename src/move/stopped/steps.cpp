// The three steps of a move with the writers stopped: copy, and then finish or abandon.

#include <algorithm>

#include <fmt/format.h>

#include "fence/epoch.hpp"
#include "move/copy.hpp"
#include "move/online/guarded_store.hpp"
#include "move/stopped/checks.hpp"
#include "move/sweep.hpp"

namespace keywheel {
namespace detail {
namespace {

using Stage = Record::Stage;

void open(Move& move, Step step) {
  Findings findings;
  check_sightings(move, step, findings);
  if (findings.empty()) move.connect()->check_servers(move, move.involved, findings);
  findings.default_way("Once that is mended", {command_for(move, step)});
  findings.refuse();
}

void erase_records(const Move& move) {
  std::vector<std::string> servers = move.change.servers();
  std::erase_if(servers, [&](const std::string& server) { return move.is_left_out(server); });
  move.run.for_each(servers, [&](const std::string& server) {
    const std::unique_ptr<Servers> links = move.connect();
    erase_ledger(move, *links, server);
    links->erase(server, move.backend.home, std::array{record_key});
  });
}

void note_ignored_deletes(const Move& move, const Audit& found) {
  if (found.count(Doubt::removed) == 0) return;
  const auto& [server, lists] = *found.doubts.at(Doubt::removed).begin();
  move.run.note(
      fmt::format("Discarded the deletes of {}, such as {} on {}; their other copies live on.",
                  counted(found.count(Doubt::removed)), example_key(lists), server));
}

/// For a cache whose ledger is gone, before `side` is deleted: drops the other copy of each key
/// that this side lacks, as it may have been written or deleted here.
void drop_unaccounted(const Move& move, Side side, const Ledger& ledger) {
  if (std::ranges::all_of(move.targets,
                          [&](const std::string& target) { return ledger.covers(target); }))
    return;
  const bool is_forward = side == Side::originals;
  Flows kept = list_keys(move, is_forward ? move.targets : move.sources, /*measured=*/false)
                   .of(is_forward ? Side::copies : Side::originals);
  const std::unique_ptr<Servers> servers = move.connect();
  for (auto& held : kept) {
    std::erase_if(held.second, [&](const auto& flow) {
      return ledger.covers(is_forward ? held.first : flow.first) || move.is_left_out(flow.first) ||
             (is_forward && move.is_quiet(*servers, flow.first));
    });
  }
  drop_other_copies(move, reversed(lacking_on_other(move, kept)), /*only_unchanged=*/false,
                    "its other copy is gone, and may have been written or deleted");
}

/// Begins a new attempt, so that no later command trusts the copies, and deletes them unless
/// `keeps_them`. Refuses if that would lose anything, unless the user has said to go on.
void take_back_copies(Move& move, const Ledger& ledger, bool keeps_them, bool goes_past_doubt,
                      bool discards) {
  // Until the copy is complete, no client has been told to switch.
  Audit found =
      audit(move, Side::copies, ledger, {.sees_removals = move.latest()->stage == Stage::copied});
  if (move.is_cache) {
    drop_doubts(move, found);
    if (move.latest()->stage == Stage::copied) drop_unaccounted(move, Side::copies, ledger);
  } else {
    goes_past_doubt ? note_ignored_deletes(move, found) : refuse_copies(move, found);
  }
  move.begin_attempt(move_id(move.change));
  if (keeps_them) {
    report_strays(move.run, found.all_doubts(), "it is not as on the old ring, and was kept");
    return move.run.note("Carried on with an earlier copy.");
  }
  refuse_copies(move, sweep(move, std::move(found), ledger, {}, goes_past_doubt, discards));
}

/// Keeps an earlier attempt's copies if they are still good, and otherwise deletes them.
void sort_out_copies(Move& move) {
  const MigrationOptions& options = move.run.options();
  const Ledger ledger = load_ledger(move);
  move.watch_from_records();
  const std::unique_ptr<Servers> servers = move.connect();
  const auto is_quiet = [&](const std::string& source) { return move.is_quiet(*servers, source); };
  // With no ledger, the audit passes only copies that equal their originals.
  const bool are_good = !options.restart && !move.is_cache &&
                        (ledger.flows.empty() || std::ranges::all_of(move.sources, is_quiet));
  const bool discards = options.force && options.delete_strays;
  // Once clients may have switched, copying again would undo their deletes.
  take_back_copies(move, ledger, are_good && !discards,
                   discards || (options.force && move.latest()->stage == Stage::copying), discards);
}

void copy_and_check(Move& move, const Flows& leaving) {
  Copied copied;
  for (const std::string& source : move.sources)
    copied.witnesses.try_emplace(source, move.now(source));
  keeping_a_ledger(move, copied, [&] { copy_keys(move, leaving, CopyMode::add, copied); });
  Ledger ledger{copied.read.take(), {move.targets.begin(), move.targets.end()}};
  // A value that a client put on the target first is no copy.
  const Flows foreign = differing(move, copied.existing.take());
  ledger.omit(foreign);
  for (const auto& [source, lists] : foreign) move.unwatch(source);
  if (!move.run.any_failed()) save_ledger(move, ledger);
  move.look_again();
  Findings findings;
  check_stillness(move, findings);
  findings.way("Nothing was deleted. Do not switch; once that is mended", {move.command()});
  findings.refuse();
  if (move.run.any_failed())
    return move.run.note("Do not switch. Mend the cause and run the command again.");

  const Audit found = audit(move, Side::originals, ledger, {.is_fresh = true});
  if (move.is_cache) {
    drop_doubts(move, found);
  } else if (move.run.options().force) {
    report_strays(move.run, found.all_doubts(), "its new owner does not have this value");
  } else {
    refuse_late_writes(move, found);
  }
  move.update_records([&](const std::string& server, Record& record) {
    record.stage = Stage::copied;
    if (found.doubts.empty() && copied.witnesses.contains(server))
      record.witness = copied.witnesses.at(server).text();
  });
  move.run.note("Switch every client to the new ring, start the writers, and then run --finish.");
}

AuditRules rules_to_finish(const Move& move) {
  const bool has_begun = is_under_way(move) && move.latest()->stage == Stage::finishing;
  // Format 1 compared the old copies only before it began.
  return {.sees_removals = !has_begun,
          .assumes_unchanged = has_begun && move.latest()->serial == 0};
}

/// Or writers that went back to the old ring would be told to switch to stale copies.
void check_earlier_copy(Move& move) {
  const bool is_finishing = move.latest()->stage == Stage::finishing;
  move.watch_from_records();
  const Audit found = audit(move, Side::originals, load_ledger(move), rules_to_finish(move));
  if (!move.is_cache) refuse_originals(move, found);
  if (move.is_cache && !is_finishing) drop_doubts(move, found);
  move.run.note(
      "The keys were copied before, so nothing was copied now. Run --finish once every "
      "client uses the new ring.");
}

/// A move that is being forgotten may have left keys on servers that have no part in this one.
void report_strays_elsewhere(const Move& move) {
  std::vector<std::string> others = move.change.servers();
  std::erase_if(others, [&](const std::string& server) {
    return move.is_left_out(server) || std::ranges::binary_search(move.involved, server);
  });
  report_strays(move.run, list_keys(move, others, /*measured=*/false));
}

void copy(Move& move) {
  Findings findings;
  if (place_alike(move.change.from(), move.change.to())) {
    check_sightings(move, Step::copy, findings);
    check_ring_is_current(move, move.command(), findings);
    findings.refuse();
    tidy_strays(move);
    // With --force, this is how a move whose rings are lost is forgotten.
    if (move.latest() != nullptr) erase_records(move);
    return move.run.note("Both rings place every key alike, so nothing moves.");
  }
  const bool has_copies = is_under_way(move);
  if (has_copies && move.latest()->stage != Stage::copying) {
    open(move, Step::copy);
    if (!move.run.options().restart) return check_earlier_copy(move);
    if (move.latest()->stage == Stage::finishing) refuse_as_too_late(move);
  }
  std::optional<Listing> listing = preflight_stopped(move, /*is_dry_run=*/false, findings);
  findings.refuse();
  if (has_copies) {
    sort_out_copies(move);
    // The sources are no longer watched from when they were listed.
    listing->owned.clear();
  } else {
    if (move.latest() != nullptr) report_strays_elsewhere(move);
    erase_dormant_keys(move, listing->arrived);
    move.begin_attempt(move_id(move.change));
  }
  move.connect()->share_code(move.sources, move.targets, nullptr);
  refresh_listing(move, *listing);
  report_strays(move.run, *listing);
  copy_and_check(move, listing->leaving);
}

/// Before anything is deleted: drops what doubt allows to be dropped, and refuses the rest.
void settle_doubts(const Move& move, Audit& found) {
  if (move.is_cache) return drop_doubts(move, found);
  Flows removed;
  for (const std::string& source : move.sources) {
    // If it has evicted too, nothing says which of them were deleted.
    if (!move.backend.is_memcached || move.evicted(move.state(source)) > 0) continue;
    removed.insert(found.doubts[Doubt::removed].extract(source));
  }
  std::erase_if(found.doubts, [](const auto& entry) { return entry.second.empty(); });
  move.run.options().force ? note_ignored_deletes(move, found) : refuse_originals(move, found);
  drop_other_copies(move, removed, /*only_unchanged=*/true,
                    "its old copy was deleted or touched after the copy");
}

void record_as_finished(const Move& move) {
  const bool has_serial = is_under_way(move) && move.latest()->serial > 0;
  const Record finished{
      .serial = has_serial ? move.latest()->serial : static_cast<std::uint64_t>(unix_time()),
      .stage = Stage::finishing,
      .move = move_id(move.change),
      .next = anywhere(move.run.options().next_name),
      .fingerprint = move.change.to().fingerprint(),
      .ring = ring_id(move.change.to())};
  const std::unique_ptr<Servers> servers = move.connect();
  for (const auto& [server, sighting] : move.sightings()) {
    if (move.is_left_out(server)) continue;
    const bool would_evict =
        sighting.state.evicts && !sighting.state.has_room(sighting.state.limit / 100);
    if (node_at(move.change.to(), server).empty() || (would_evict && !move.is_cache)) {
      servers->erase(server, move.backend.home, std::array{finished_key});
    } else {
      servers->put(server, finished_key, finished.text());
    }
    servers->forget(server);
  }
  erase_records(move);
}

void finish(Move& move) {
  const MigrationOptions& options = move.run.options();
  open(move, Step::finish);
  const bool has_record = is_under_way(move);
  if (has_record && move.latest()->stage == Stage::copying) refuse_as_incomplete(move);
  if (!has_record && !has_unrecorded_copy(move)) {
    if (was_finished(move)) erase_records(move);
    return move.run.note("No old copies are left.");
  }
  const bool has_begun = has_record && move.latest()->stage == Stage::finishing;
  const AuditRules rules = rules_to_finish(move);
  const Ledger ledger = load_ledger(move);
  move.watch_from_records();
  if (move.is_cache && !has_begun && !was_finished(move))
    drop_unaccounted(move, Side::originals, ledger);
  Audit found = audit(move, Side::originals, ledger, rules);
  if (options.refill && !move.is_cache) {
    refill(move, found);
    if (move.run.any_failed()) return;
    found = audit(move, Side::originals, ledger, rules);
  }
  settle_doubts(move, found);
  move.update_records([](const std::string&, Record& record) {
    // One that has gone back to the copy must not come to vouch for it.
    if (record.stage == Stage::copied) record.stage = Stage::finishing;
  });
  refuse_originals(move, sweep(move, std::move(found), ledger, rules, options.force,
                               options.force && options.delete_strays));
  record_as_finished(move);
}

void abandon(Move& move) {
  const MigrationOptions& options = move.run.options();
  open(move, Step::abandon);
  // Without a record, what the targets hold may be a finished move's only copy.
  if (!is_under_way(move)) {
    if (!was_finished(move)) {
      report_strays(move.run, list_keys(move, move.targets, /*measured=*/false).arrived,
                    "it is where the new ring has it, and no record says that it is only a copy");
    }
    return move.run.note("No move is under way, so nothing was deleted.");
  }
  if (move.latest()->stage == Stage::finishing) refuse_as_too_late(move);
  take_back_copies(move, load_ledger(move), /*keeps_them=*/false,
                   options.force || options.delete_strays, options.delete_strays);
  erase_records(move);
}

/// A target that has lost its record may be all of the new ring that knew of the move. It gets that
/// of an earlier attempt, which vouches for nothing, so that later commands see the move there.
void leave_reminders(const Move& move) {
  if (!is_under_way(move) || move.latest()->serial == 0 || move.is_cache) return;
  for (const std::string& server : move.targets) {
    const Sighting& found = move.sightings().at(server);
    if (found.error || found.state.record || is_guarded(found.state) ||
        !found.state.has_room(found.state.limit / 100))
      continue;
    Record reminder = *move.latest();
    --reminder.serial;
    reminder.server = server;
    reminder.whole = reminder.ledger_is_whole = false;
    reminder.has_gaps = true;
    reminder.ledger = reminder.ledger_parts = 0;
    reminder.witness.clear();
    reminder.count = {};
    try {
      move.connect()->put_record(server, reminder, &found.state);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // The refusal is the error to report.
    }
  }
}

MigrationSummary run_step(const Cluster& before, const Cluster& after,
                          const MigrationOptions& options, Step step, void (*work)(Move&)) {
  if (before.guard || after.guard) {
    Findings findings;
    findings.add("guard", "the ring is guarded, so its keys move online", ErrorCode::invalid);
    findings.way(fmt::format("If {} is the store that clients follow", options.current_name),
                 {{Term::migrate, options.current_name, options.next_name}});
    findings.raise();
  }
  return Run::of(options, [&](Run& run) {
    Move move(run, Placement(before), Placement(after), /*online=*/false);
    try {
      move.look();
      work(move);
    } catch (const Refusal&) {
      if (step == Step::finish) leave_reminders(move);
      throw;
    } catch (const Error& error) {
      Findings findings;
      findings.add(error);
      findings.way("Once that is mended", {command_for(move, step)});
      findings.raise();
    }
  });
}

}  // namespace
}  // namespace detail

MigrationSummary copy_stopped(const Cluster& before, const Cluster& after,
                              const MigrationOptions& options) {
  return detail::run_step(before, after, options, detail::Step::copy, detail::copy);
}

MigrationSummary finish_stopped(const Cluster& before, const Cluster& after,
                                const MigrationOptions& options) {
  return detail::run_step(before, after, options, detail::Step::finish, detail::finish);
}

MigrationSummary abandon_stopped(const Cluster& before, const Cluster& after,
                                 const MigrationOptions& options) {
  return detail::run_step(before, after, options, detail::Step::abandon, detail::abandon);
}

}  // namespace keywheel
