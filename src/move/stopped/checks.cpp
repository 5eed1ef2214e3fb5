#include "move/stopped/checks.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "move/online/guarded_store.hpp"
#include "move/sweep.hpp"

namespace keywheel::detail {
namespace {

using Stage = Record::Stage;

const Request restart_flag{Term::restart};

bool can_go_back(const Move& move) {
  return is_under_way(move) && move.latest()->stage != Stage::finishing;
}

void offer_ways_round(const Move& move, const std::string& server, Step step, Findings& findings) {
  const Request again = command_for(move, step);
  const std::string node = node_at(move.change.to(), server);
  findings.way("If it can be started again, with its data", {again});
  if (step != Step::copy || node.empty()) {
    findings.last_way(fmt::format("If {} is gone for good{}", server,
                                  step == Step::copy ? ", and the keys on it with it" : ""),
                      {again + force_flag});
  }
  if (node.empty() || step == Step::abandon) return;
  if (can_go_back(move)) {
    findings.way(
        fmt::format(
            "If {} is gone for good, and the clients can stay on the old ring or go back to it",
            server),
        {command_for(move, Step::abandon) + force_flag});
  } else if (step == Step::copy) {
    findings.last_way(
        fmt::format("If {} is gone for good, and there is an empty server for its node", server),
        {{Term::set, move.run.options().next_name, node, Term::address, "ADDRESS"},
         again + force_flag});
  }
}

void offer_to_copy(const Move& move, Findings& findings) {
  findings.way("With the writers stopped, copy; then switch the clients, and finish",
               {move.command(), command_for(move, Step::finish)});
}

void offer_to_complete(const Move& move, Findings& findings) {
  const MigrationOptions& options = move.run.options();
  findings.way("If clients use the new ring, complete the move", {command_for(move, Step::finish)});
  findings.way(
      "To go back to the old ring with the new ring's writes, finish; then stop the writers and "
      "copy the other way",
      {command_for(move, Step::finish),
       {Term::migrate, options.next_name, options.current_name, Term::writers_stopped}});
}

/// For another move's records. A command reaches only those on the servers of its rings.
void offer_to_forget(const Move& move, Step step, Findings& findings) {
  const MigrationOptions& options = move.run.options();
  const bool has_switched = step == Step::finish;
  const Placement& ring = has_switched ? move.change.to() : move.change.from();
  const std::string& in_use = has_switched ? options.next_name : options.current_name;
  const std::string lost = "If that move's rings are lost, and clients use ";
  if (std::ranges::any_of(move.sightings(), [&](const auto& each) {
        return each.second.state.record && !node_at(ring, each.first).empty();
      })) {
    findings.last_way(lost + in_use + ": to forget it, and list the strays",
                      {{Term::migrate, in_use, in_use, Term::writers_stopped, Term::force}});
  } else {
    findings.last_way(lost + options.current_name + ": to forget it, and copy",
                      {move.command() + force_flag});
  }
}

}  // namespace

Request command_for(const Move& move, Step step) {
  if (step == Step::copy) return move.command();
  return move.command() + Request{step == Step::finish ? Term::finish : Term::abandon};
}

bool is_under_way(const Move& move) {
  return move.latest() != nullptr && move.latest()->move == move_id(move.change);
}

bool was_finished(const Move& move) {
  const Record* last = nullptr;
  for (const auto& [server, sighting] : move.sightings()) {
    const std::optional<Record>& own = sighting.state.finished;
    if (own && (last == nullptr || own->serial > last->serial)) last = &*own;
  }
  return !is_under_way(move) && last != nullptr && last->move == move_id(move.change);
}

void check_sightings(Move& move, Step step, Findings& findings) {
  const MigrationOptions& options = move.run.options();
  const std::vector<std::string> involved = move.involved;
  for (const auto& [server, sighting] : move.sightings()) {
    const bool has_part = std::ranges::binary_search(involved, server);
    const bool may_be_gone = step != Step::copy || node_at(move.change.to(), server).empty();
    if (sighting.is_gone() && (!has_part || (options.force && may_be_gone))) {
      move.leave_out(server);
      move.run.note(fmt::format("Left out {}.", sighting.error->what()));
    } else if (sighting.error) {
      findings.add(*sighting.error);
      if (sighting.is_gone()) offer_ways_round(move, server, step, findings);
    } else if (is_guarded(sighting.state)) {
      findings.add(server, "it is guarded, so its keys move online");
      if (const std::optional<KeptRing> kept = kept_ring(*move.connect(), server))
        findings.way("If that fleet is in use; to see how its store stands",
                     {{Term::status, kept->store, Term::live}});
      findings.last_way(
          "If no client uses that guard any more",
          {{Term::guard,
            node_at(move.change.from(), server).empty() ? options.next_name : options.current_name,
            Term::off, Term::force},
           command_for(move, step)});
    }
  }
  if (move.latest() == nullptr || is_under_way(move) || (step == Step::copy && options.force))
    return;
  const Record& other = *move.latest();
  if (other.current == anywhere(options.current_name) &&
      other.next == anywhere(options.next_name)) {
    findings.add(
        options.next_name,
        fmt::format(
            "it or {} has been edited since the copy, which went to a ring with the fingerprint {}",
            options.current_name, other.fingerprint));
    findings.way("Once both are as they were, addresses included", {command_for(move, step)});
  } else {
    explain_unfinished(other, findings);
  }
  offer_to_forget(move, step, findings);
}

std::optional<Listing> preflight_stopped(Move& move, bool is_dry_run, Findings& findings) {
  check_sightings(move, Step::copy, findings);
  if (!is_under_way(move)) check_ring_is_current(move, move.command(), findings);
  // Keys that a move has put there are not strays, whichever move it was.
  const bool has_copies = is_under_way(move) || (move.latest() != nullptr && !findings.empty());
  std::optional<Listing> listing =
      preflight(move, {.has_copies = has_copies, .is_dry_run = is_dry_run}, findings);
  findings.default_way("Once that is mended", {move.command()});
  return listing;
}

bool has_unrecorded_copy(const Move& move) {
  const Listing listing = list_keys(move, move.involved, /*measured=*/false);
  const std::uint64_t leaving = count_keys(listing.leaving);
  if (leaving == 0 || was_finished(move) || move.run.options().force) return leaving > 0;
  const std::uint64_t arrived = count_keys(listing.arrived);
  const bool has_evicted = std::ranges::any_of(
      move.involved, [&](const std::string& server) { return move.state(server).evictions > 0; });
  if (has_evicted && (move.is_cache ? arrived > 0 : 2 * arrived >= leaving)) return true;
  Findings findings;
  findings.add(
      listing.leaving.begin()->first,
      "it has no record of a copy between these rings, so nothing was deleted. Either none "
      "was made, or the servers have lost it since");
  offer_to_copy(move, findings);
  if (arrived > 0) {
    findings.way(
        "If clients use the new ring, copy the keys that it lacks, and delete the old copies of "
        "those that it has",
        {command_for(move, Step::finish) + force_flag + Request{Term::refill}});
  }
  findings.raise();
}

void refuse_as_incomplete(const Move& move) {
  Findings findings;
  findings.add(move.run.options().current_name, "the copy is not complete, so nothing was deleted");
  offer_to_copy(move, findings);
  findings.raise();
}

void refuse_as_too_late(const Move& move) {
  Findings findings;
  findings.add(move.run.options().current_name,
               "a finish has begun to delete the originals, so it is too late to drop the copies");
  offer_to_complete(move, findings);
  findings.raise();
}

void refuse_late_writes(const Move& move, const Audit& found) {
  Findings findings;
  Audit written = found;
  if (auto missing = written.doubts.extract(Doubt::missing))
    explain(move, {found.side, {}, {{Doubt::missing, std::move(missing.mapped())}}}, findings);
  for (const auto& [source, lists] : written.all_doubts()) {
    findings.add(
        source,
        fmt::format("writes went on during the copy, to keys that leave it ({}, such as {})",
                    count_keys(lists), example_key(lists)));
  }
  findings.way("No original was deleted. Do not switch; stop every writer and copy again",
               {move.command() + restart_flag});
  findings.refuse();
}

void refuse_originals(const Move& move, const Audit& found) {
  Findings findings;
  explain(move, found, findings);
  if (can_go_back(move))
    findings.way("If no client has used the new ring, stop every writer and copy again",
                 {move.command() + restart_flag});
  offer_ways_forward(move, found, command_for(move, Step::finish), findings);
  findings.refuse();
}

void refuse_copies(const Move& move, const Audit& found) {
  Findings findings;
  explain(move, found, findings);
  const bool is_copied = move.latest()->stage == Stage::copied;
  const Request abandon = command_for(move, Step::abandon);
  if (is_copied) offer_to_complete(move, findings);
  findings.way("To stay on the old ring, and leave those keys where they are for you to look at",
               {abandon + force_flag});
  findings.way(fmt::format("If the old ring has all that you need; this discards {}",
                           counted(found.count(), "write")),
               {abandon + Request{Term::delete_strays}});
  if (!is_copied)
    findings.way(
        "If the values on the new ring are the right ones, to go on with the copy and keep both",
        {move.command() + force_flag});
  findings.refuse();
}

}  // namespace keywheel::detail
