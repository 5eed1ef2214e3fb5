#pragma once

#include "move/move.hpp"

namespace keywheel::detail {

/// The keys on some servers, by what they are to the move.
struct Listing {
  [[nodiscard]] Flows& of(Side side) noexcept {
    return side == Side::originals ? leaving : arrived;
  }

  /// By source, and then target.
  Flows leaving{};
  /// Keys that a server owns only in the new ring: by that target, and then source.
  Flows arrived{};
  /// Keys that a server owns in neither ring: by that server, and then their owner in the old one.
  Flows strays{};
  /// Keys that would move, but that no request can name.
  Flows unnamed{};
  /// How many of its keys each server owns in the old ring.
  std::map<std::string, std::uint64_t> owned{};
};

/// With `measured`, the keys that leave and those that have arrived have their sizes.
[[nodiscard]] Listing list_keys(const Move& move, const std::vector<std::string>& servers,
                                bool measured);

/// Brings a measured listing of the keys that leave up to date, by listing again each source that
/// has not been quiet since. From then on they are all watched.
void refresh_listing(const Move& move, Listing& listing);

/// Names the keys in the run's report, as left where they are.
void report_strays(Run& run, const Flows& keys, const std::string& cause = {});
/// The same for all of a listing that will not move.
void report_strays(Run& run, const Listing& listing);

/// Those of the keys that the other server lacks, if it is not left out.
[[nodiscard]] Flows lacking_on_other(const Move& move, const Flows& flows);

/// Deletes the keys from their holders, at the run's rate.
void erase_keys(const Move& move, const Flows& flows);

}  // namespace keywheel::detail
