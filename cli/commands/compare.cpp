#include <fmt/format.h>
#include <keywheel/compare.hpp>

#include "commands/commands.hpp"
#include "io/rings.hpp"
#include "report/figures.hpp"
#include "report/json_reports.hpp"
#include "report/reports.hpp"
#include "report/table.hpp"

namespace keywheel::cli {
namespace {

constexpr auto left = Table::Align::left;

std::string marked(bool estimated, const std::string& figure) {
  return estimated ? "~" + figure : figure;
}

std::string share_cell(const std::optional<Movement>& movement, double Movement::* share) {
  return movement ? marked(movement->estimated, percent((*movement).*share)) : "-";
}

std::string memory_cell(std::size_t bytes) {
  return bytes < 10'000 ? with_commas(bytes) + " B" : with_commas((bytes + 512) >> 10) + " KiB";
}

std::string even_split(const Comparison& comparison,
                       std::optional<Movement> SchemeTrial::* change) {
  for (const SchemeTrial& trial : comparison.schemes) {
    if (const std::optional<Movement>& movement = trial.*change) {
      return "; an even split moves " + percent(movement->minimum);
    }
  }
  return "";
}

void print_text(Output& out, const Cluster& cluster, const Comparison& comparison) {
  out.write(fmt::format(
      "{} under each scheme. * is the ring as it stands; ~ is an estimate from sampled keys.\n"
      "JOIN adds a node of weight {}{}.\nLEAVE removes {}{}.\n"
      "NEEDLESS is what moves between the other nodes.\n",
      count_of(cluster.nodes.size(), "node"), comparison.joining_weight,
      even_split(comparison, &SchemeTrial::join), comparison.leaving,
      even_split(comparison, &SchemeTrial::leave)));

  Table table{{{"SCHEME", left},
               {"BUSIEST"},
               {"JOIN"},
               {"NEEDLESS"},
               {"LEAVE"},
               {"NEEDLESS"},
               {"MEMORY"},
               {"LOOKUP"}}};
  Table refusals{{{"REFUSED BY", left}, {"REASON", left}}};
  for (const SchemeTrial& trial : comparison.schemes) {
    if (!trial.refusal.empty()) {
      refusals.add({.cells = {trial.scheme, trial.refusal}});
      continue;
    }
    table.add(
        {.cells = {
             trial.scheme + (trial.scheme == cluster.scheme ? " *" : ""),
             marked(trial.balance.estimated, fmt::format("{:.3f}x", trial.balance.peak_to_fair)),
             share_cell(trial.join, &Movement::moved),
             share_cell(trial.join, &Movement::between_unchanged),
             share_cell(trial.leave, &Movement::moved),
             share_cell(trial.leave, &Movement::between_unchanged), memory_cell(trial.memory_bytes),
             fmt::format("{:.1f} ns", trial.lookup_ns)}});
  }
  Table points{{{"RING POINTS"}, {"BUSIEST"}}};
  for (const PointsTrial& trial : comparison.ring_points) {
    points.add({.cells = {std::to_string(trial.points),
                          trial.peak_to_fair ? fmt::format("{:.3f}x", *trial.peak_to_fair)
                                             : "too many points"}});
  }
  for (Table* const each : {&table, &refusals, &points}) {
    each->print(out, SIZE_MAX);
  }
}

Exit run(const Arguments& args, Output& out) {
  const Cluster cluster = load_ring(args.value("RING")).cluster();
  const Comparison comparison = compare_schemes(cluster);
  if (args.has("--json")) {
    out.write(comparison_json(comparison));
  } else {
    print_text(out, cluster, comparison);
  }
  return Exit::done;
}

}  // namespace

Command compare_command() {
  return {
      .name = "compare",
      .summary = "Show these nodes under every scheme: balance, moves, memory and speed",
      .positionals = {ring_argument},
      .options = {json_option},
      .examples = {"compare ring.json", "compare ring.json --json"},
      .run = run,
  };
}

}  // namespace keywheel::cli
