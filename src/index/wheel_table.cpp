#include "index/wheel_table.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include <keywheel/limits.hpp>

#include "index/wheel_race.hpp"

namespace keywheel::detail {
namespace {

/// With more zones than replicas, those are the first candidates of the first zones.
std::vector<WheelIndex> race_between_zones(const Roster& roster, std::span<const WheelNode> nodes,
                                           std::uint32_t slots) {
  std::vector<Entrant> entrants;
  entrants.reserve(nodes.size());
  for (std::size_t i = 0; i < nodes.size(); ++i)
    entrants.push_back({static_cast<WheelIndex>(i), roster.zone(roster.members()[i])});
  return race_for_slots(nodes, entrants, roster.depth(), slots);
}

/// Each slot's first candidates in one zone.
struct ZoneResult {
  std::size_t places;
  std::vector<WheelIndex> rows;
};

/// As many places as the replica rule has rounds, where a zone has the nodes; the most places
/// first.
std::vector<ZoneResult> race_within_zones(const Roster& roster, std::span<const WheelNode> nodes,
                                          std::uint32_t slots) {
  std::map<std::uint16_t, std::vector<Entrant>> zones;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const auto index = static_cast<WheelIndex>(i);
    zones[roster.zone(roster.members()[i])].push_back({.index = index, .team = index});
  }
  std::size_t rounds = 0;
  for (std::size_t count = 0; count < roster.depth(); ++rounds) count += roster.round_size(rounds);

  std::vector<ZoneResult> results;
  for (const auto& [zone, entrants] : zones) {
    const std::size_t places = std::min(rounds, entrants.size());
    results.push_back({places, race_for_slots(nodes, entrants, places, slots)});
  }
  std::sort(results.begin(), results.end(),
            [](const ZoneResult& a, const ZoneResult& b) { return a.places > b.places; });
  return results;
}

/// Round r of the replica rule takes each zone's r-th candidate, in order of score.
std::vector<WheelIndex> merge_zones(const Roster& roster, std::span<const WheelNode> nodes,
                                    std::span<const ZoneResult> zones, std::uint32_t slots) {
  const std::size_t depth = roster.depth();
  // A row's last round may overrun into the next row, which is written after it.
  std::vector<WheelIndex> rows(slots * depth + limits::replicas);
  std::array<__uint128_t, limits::replicas> keys;
  for (std::uint32_t slot = 0; slot < slots; ++slot) {
    for (std::size_t round = 0, count = 0; count < depth; ++round) {
      const std::size_t size = roster.round_size(round);
      for (std::size_t i = 0; i < size; ++i) {
        const WheelIndex index = zones[i].rows[slot * zones[i].places + round];
        keys[i] = __uint128_t{size == 1 ? 0 : nodes[index].score(slot)} << 64 | index;
      }
      // Counting takes no branch, and a sort of random keys mispredicts many.
      for (std::size_t i = 0; i < size; ++i) {
        std::size_t before = 0;
        for (std::size_t j = 0; j < size; ++j) before += keys[j] < keys[i] ? 1 : 0;
        rows[slot * depth + count + before] = static_cast<WheelIndex>(keys[i]);
      }
      count += size;
    }
  }
  rows.resize(slots * depth);
  return rows;
}

}  // namespace

CellTable fill_wheel(const Roster& roster, std::span<const WheelNode> nodes, std::uint32_t slots) {
  std::vector<PackedNode> rows =
      roster.depth() == 1 || roster.round_size(0) > roster.depth()
          ? race_between_zones(roster, nodes, slots)
          : merge_zones(roster, nodes, race_within_zones(roster, nodes, slots), slots);
  for (PackedNode& entry : rows) entry = roster.members()[entry];
  return CellTable::from_rows(std::move(rows), roster.depth());
}

}  // namespace keywheel::detail
