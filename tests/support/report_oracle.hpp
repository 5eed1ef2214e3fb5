#pragma once

// Stats and plans worked out the slow way, from nothing but lookups.

#include <vector>

#include <keywheel/plan.hpp>
#include <keywheel/stats.hpp>

#include "support/lookups.hpp"

namespace keywheel::test {

/// A share of all keys that has one replica list before a change, and one after it.
struct Piece {
  double share = 0;
  Names before{};
  Names after{};
};

/// One piece for each key.
[[nodiscard]] std::vector<Piece> pieces_of_keys(const Placement& before, const Placement& after,
                                                const Keys& keys);
/// The whole hash space of two wheels, or of two rings with one hash, cut at every slot or point.
[[nodiscard]] std::vector<Piece> pieces_of_hashes(const Placement& before, const Placement& after);

/// Checks every share in `plan`, and in its two Stats, against the pieces.
void expect_plan_matches(const Plan& plan, const Placement& before, const Placement& after,
                         const std::vector<Piece>& pieces);
/// Checks every share in `stats` against one side of the pieces.
void expect_stats_match(const Stats& stats, const Cluster& cluster,
                        const std::vector<Piece>& pieces, Names Piece::* side);

}  // namespace keywheel::test
