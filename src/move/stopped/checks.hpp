#pragma once

#include "move/audit.hpp"
#include "move/preflight.hpp"

// What each step of a move with the writers stopped refuses, and the ways on that it offers.
namespace keywheel::detail {

enum class Step : std::uint8_t { copy, finish, abandon };

[[nodiscard]] Request command_for(const Move& move, Step step);
/// Whether the servers' latest record is of this move.
[[nodiscard]] bool is_under_way(const Move& move);
/// Whether this is the last move that they finished, with none under way.
[[nodiscard]] bool was_finished(const Move& move);

/// Leaves out the servers that are gone, where that is allowed. Refuses the others, those that are
/// guarded, and those of another unfinished move. `move` has been looked at.
void check_sightings(Move& move, Step step, Findings& findings);
/// That, and all else that would stop a copy.
[[nodiscard]] std::optional<Listing> preflight_stopped(Move& move, bool is_dry_run,
                                                       Findings& findings);

/// For a finish with no record: whether there are old copies. Refuses unless they seem to have been
/// copied.
[[nodiscard]] bool has_unrecorded_copy(const Move& move);

[[noreturn]] void refuse_as_incomplete(const Move& move);
[[noreturn]] void refuse_as_too_late(const Move& move);
/// These refuse if the audit has any doubt.
void refuse_late_writes(const Move& move, const Audit& found);
void refuse_originals(const Move& move, const Audit& found);
void refuse_copies(const Move& move, const Audit& found);

}  // namespace keywheel::detail
