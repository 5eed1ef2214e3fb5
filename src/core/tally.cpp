#include "core/tally.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <numeric>

#include "hash/splitmix.hpp"

namespace keywheel::detail {

Stats LoadTally::result(Basis basis, std::uint64_t keys) const {
  const Cluster& cluster = placement_.cluster();
  const Roster& roster = layout().roster();
  const double total = std::accumulate(amounts_.begin(), amounts_.end(), 0.0);
  const auto total_weight = static_cast<double>(roster.total_weight());

  Stats stats{.basis = basis, .keys = keys, .replicas = cluster.replicas};
  std::map<std::string_view, Load> zones;
  for (std::size_t id = 0; id < cluster.nodes.size(); ++id) {
    const Node& node = cluster.nodes[id];
    const Load& load = stats.nodes.emplace_back(
        Load{.name = node.name,
             .weight = roster.weight(id),
             .share = total > 0 ? amounts_[id] / total : 0,
             .fair_share = total_weight > 0 ? roster.weight(id) / total_weight : 0,
             .keys = basis == Basis::exact ? 0 : static_cast<std::uint64_t>(amounts_[id])});
    stats.peak_to_fair = std::max(stats.peak_to_fair, load.to_fair());
    if (node.zone.empty()) continue;
    Load& zone = zones.try_emplace(node.zone, Load{.name = node.zone}).first->second;
    zone.weight += load.weight;
    zone.share += load.share;
    zone.fair_share += load.fair_share;
    zone.keys += load.keys;
  }
  for (auto& [name, zone] : zones) stats.zones.push_back(std::move(zone));
  return stats;
}

std::optional<std::uint64_t> last_common_hash(const Layout& a, const Layout& b) noexcept {
  // One key weighs nothing, so how the empty one hashes does not matter.
  const bool same_hash =
      a.key_hash().with_zero_if_empty(false) == b.key_hash().with_zero_if_empty(false);
  if (!same_hash || !a.has_cells() || !b.has_cells()) return {};
  constexpr std::uint64_t most_to_visit = std::uint64_t{1} << 24;
  const std::uint64_t last = a.key_hash().function().last;
  if (last < most_to_visit || (a.modulus() == 0 && b.modulus() == 0)) return last;
  // Two moduli repeat together. One alone cuts the hashes into too many runs to visit.
  const std::uint64_t period = std::lcm(a.modulus(), b.modulus());
  if (period == 0 || (period > most_to_visit && a.modulus() != b.modulus())) return {};
  return period - 1;
}

void for_each_sample_batch(std::size_t lookup_steps,
                           const std::function<void(std::span<const std::string_view>)>& visit) {
  constexpr std::size_t step_budget = std::size_t{1} << 30;
  const std::size_t count = std::clamp<std::size_t>(step_budget / lookup_steps, 1 << 12, 1 << 20);
  // Random 64-bit numbers in decimal: every scheme takes those, and even weak hashes spread them.
  SplitMix64 random(0);
  std::array<std::array<char, 20>, batch_size> texts{};
  std::array<std::string_view, batch_size> keys;
  for (std::size_t batch = 0; batch < count / batch_size; ++batch) {
    for (std::size_t i = 0; i < batch_size; ++i) {
      char* start = texts[i].data();
      const char* end = std::to_chars(start, start + texts[i].size(), random()).ptr;
      keys[i] = {start, static_cast<std::size_t>(end - start)};
    }
    visit(keys);
  }
}

}  // namespace keywheel::detail
