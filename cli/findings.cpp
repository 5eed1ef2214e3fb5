#include "findings.hpp"

#include <algorithm>
#include <unordered_map>

#include <fmt/core.h>

#include "figures.hpp"

namespace keywheel::cli {

std::string ring_sentence(const Placement& placement) {
  const Cluster& cluster = placement.cluster();
  return fmt::format("Scheme {}, {}, {}, fingerprint {}.\n", cluster.scheme,
                     count_of(cluster.nodes.size(), "node"), count_of(cluster.replicas, "replica"),
                     placement.fingerprint());
}

std::string basis_sentence(Basis basis, std::uint64_t keys) {
  if (basis == Basis::exact) {
    return "Exact, over the whole hash space.\n";
  }
  if (basis == Basis::counted) {
    return fmt::format("Counted on {}.\n", count_of(keys, "key"));
  }
  return fmt::format("This is an estimate, from {}; --keys FILE counts your own.\n",
                     count_of(keys, "made-up key"));
}

std::string times(double ratio) { return ratio > 0 ? fmt::format("{:.3f}x", ratio) : "-"; }

std::string over_fair(const Load& load) {
  return load.weight > 0 ? fmt::format("{:.3f}x", load.to_fair()) : "-";
}

std::string balance_sentence(const Stats& stats) {
  if (stats.peak_to_fair == 0) {
    return "No node has weight, so no key has an owner.\n";
  }
  const auto busiest =
      std::max_element(stats.nodes.begin(), stats.nodes.end(),
                       [](const Load& a, const Load& b) { return a.to_fair() < b.to_fair(); });
  return fmt::format("The busiest node, {}, holds {} its fair share.\n", busiest->name,
                     times(stats.peak_to_fair));
}

std::string verdict(const Plan& plan) {
  if (plan.moved == 0) {
    return "No key changes owner.\n";
  }
  const std::string counts =
      plan.basis == Basis::counted
          ? fmt::format(" ({} of {})", with_commas(plan.moved_keys), with_commas(plan.keys))
          : "";
  return fmt::format(
      "{}{} of keys change owner{}; an even split needs {}, and {} move between unchanged nodes.\n",
      plan.basis == Basis::estimated ? "About " : "", percent(plan.moved), counts,
      percent(plan.minimum),
      plan.between_unchanged == 0 ? "none" : percent(plan.between_unchanged));
}

bool keeps_replicas(const Plan& plan) {
  return plan.before.replicas > 1 || plan.after.replicas > 1;
}

std::vector<LoadPair> pair_up(const std::vector<Load>& before, const std::vector<Load>& after) {
  std::vector<LoadPair> pairs;
  std::unordered_map<std::string_view, std::size_t> positions;
  for (const Load& load : before) {
    positions.emplace(load.name, pairs.size());
    pairs.push_back({.name = load.name, .before = &load});
  }
  for (const Load& load : after) {
    const auto [found, is_new] = positions.emplace(load.name, pairs.size());
    if (is_new) {
      pairs.push_back({.name = load.name});
    }
    pairs[found->second].after = &load;
  }
  return pairs;
}

}  // namespace keywheel::cli
