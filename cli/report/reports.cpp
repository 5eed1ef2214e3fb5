#include "report/reports.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include <fmt/core.h>
#include <keywheel/report_json.hpp>

#include "report/figures.hpp"
#include "report/findings.hpp"
#include "report/table.hpp"

namespace keywheel::cli {
namespace {

constexpr auto left = Table::Align::left;
constexpr auto right = Table::Align::right;

// `nodes` is empty when the loads are zones.
Table load_table(const Stats& stats, const std::vector<Load>& loads, std::span<const Node> nodes) {
  Table table{{{nodes.empty() ? "ZONE" : "NODE", left},
               {"ZONE", left, !nodes.empty() && !stats.zones.empty()},
               {"WEIGHT"},
               {stats.replicas > 1 ? "COPIES" : "KEYS", right, stats.basis == Basis::counted},
               {"SHARE"},
               {"FAIR"},
               {"TO FAIR"}}};
  for (std::size_t i = 0; i < loads.size(); ++i) {
    const Load& load = loads[i];
    const std::string zone = nodes.empty() || nodes[i].zone.empty() ? "-" : nodes[i].zone;
    table.add({.cells = {load.name, zone, with_commas(load.weight), with_commas(load.keys),
                         percent(load.share), percent(load.fair_share), over_fair(load)},
               .bar = load.share,
               .rank = load.to_fair()});
  }
  return table;
}

Table move_table(const Plan& plan) {
  const auto name = [](const Stats& side, NodeId id) {
    return id == no_node ? "NONE" : side.nodes[id].name;
  };
  Table table{
      {{"FROM", left}, {"TO", left}, {"KEYS", right, plan.basis == Basis::counted}, {"MOVED"}}};
  for (const Move& move : plan.moves) {
    table.add({.cells = {name(plan.before, move.from), name(plan.after, move.to),
                         with_commas(move.keys), percent(move.share)},
               .bar = move.share,
               .rank = move.share});
  }
  return table;
}

Table change_table(std::string heading, const std::vector<LoadPair>& pairs,
                   std::span<const CopyChange> copies) {
  std::unordered_map<std::string_view, CopyChange> copies_of;
  for (const CopyChange& change : copies) {
    copies_of.emplace(change.node, change);
  }
  const auto share = [](const Load* load) { return load != nullptr ? load->share : 0; };
  const auto cell = [](const Load* load) { return load != nullptr ? percent(load->share) : "-"; };
  const auto weight = [](const Load* load) {
    return load != nullptr ? with_commas(load->weight) : "-";
  };
  Table table{{{std::move(heading), left},
               {"WEIGHT"},
               {"BEFORE"},
               {"AFTER"},
               {"FAIR"},
               {"GAINS", right, !copies.empty()},
               {"LOSES", right, !copies.empty()}}};
  for (const auto& [name, before, after] : pairs) {
    const CopyChange& change = copies_of[name];
    const bool same_weight = weight(before) == weight(after);
    table.add(
        {.cells = {std::string(name),
                   same_weight ? weight(after) : weight(before) + " -> " + weight(after),
                   cell(before), cell(after), after != nullptr ? percent(after->fair_share) : "-",
                   percent(change.gained), percent(change.lost)},
         .bar = share(after),
         .rank = std::abs(share(after) - share(before))});
  }
  return table;
}

Table address_table(const Plan& plan) {
  Table table{{{"NODE", left}, {"OLD ADDRESS", left}, {"NEW ADDRESS", left}}};
  for (const AddressChange& change : plan.address_changes) {
    table.add({.cells = {change.node, change.from, change.to}});
  }
  return table;
}

}  // namespace

ReportStyle::ReportStyle(const Arguments& args)
    : json(args.has("--json")), max_rows(row_limit(args)) {}

void print_stats(Output& out, const Placement& placement, const Stats& stats, ReportStyle style) {
  if (style.json) {
    out.write(to_json(stats) + "\n");
    return;
  }
  const Cluster& cluster = placement.cluster();
  out.write(ring_sentence(placement));
  out.write(balance_sentence(stats));
  out.write(basis_sentence(stats.basis, stats.keys));
  load_table(stats, stats.nodes, cluster.nodes).print(out, style.max_rows);
  load_table(stats, stats.zones, {}).print(out, style.max_rows);
}

void print_plan(Output& out, const Plan& plan, ReportStyle style) {
  if (style.json) {
    out.write(to_json(plan) + "\n");
    return;
  }
  out.write(verdict(plan) + verdict_note(plan));
  if (keeps_replicas(plan)) {
    out.write(fmt::format("With {}, {} of all copies must be fetched by a new holder.\n",
                          count_of(plan.after.replicas, "replica"),
                          percent(plan.by_server.copies_moved)));
  }
  if (plan.after.peak_to_fair == 0) {
    out.write("Afterwards no node has weight, so no key has an owner.\n");
  } else if (plan.before.peak_to_fair == 0) {
    out.write(balance_sentence(plan.after));
  } else {
    out.write(fmt::format("The busiest node holds {} its fair share before, and {} after.\n",
                          times(plan.before.peak_to_fair), times(plan.after.peak_to_fair)));
  }
  out.write(basis_sentence(plan.basis, plan.keys));

  move_table(plan).print(out, style.max_rows);
  if (!plan.moves.empty() || !plan.copies.empty()) {
    change_table("NODE", pair_up(plan.before.nodes, plan.after.nodes), plan.copies)
        .print(out, style.max_rows);
    change_table("ZONE", pair_up(plan.before.zones, plan.after.zones), {})
        .print(out, style.max_rows);
  }
  address_table(plan).print(out, style.max_rows);
}

}  // namespace keywheel::cli
