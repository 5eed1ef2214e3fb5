#include <fmt/core.h>
#include <keywheel/bounded_loads.hpp>
#include <keywheel/limits.hpp>

#include "commands/commands.hpp"
#include "formats/atomic_file.hpp"
#include "io/rings.hpp"
#include "io/user_keys.hpp"
#include "report/figures.hpp"
#include "report/html/report.hpp"
#include "report/json_reports.hpp"
#include "report/reports.hpp"
#include "report/table.hpp"

namespace keywheel::cli {
namespace {

/// Also gives each key to `bounded`, if there is one.
Stats count(const Arguments& args, const Placement& placement, BoundedCounter* bounded) {
  StatsCounter counter{placement};
  count_keys(args, placement.cluster(), /*show_progress=*/true,
             [&](std::span<const std::string_view> keys) {
               placement.check_keys(keys);
               counter.add(keys);
               if (bounded != nullptr) {
                 bounded->add(keys);
               }
               return true;
             });
  return counter.result();
}

void report_bounded(const Arguments& args, Output& out, Cluster cluster, ReportStyle style) {
  const double factor = parse_real("--bound", args.value("--bound"), 1, limits::load_factor, "");
  // A request goes to one node, however many keep a copy.
  cluster.replicas = 1;
  const Placement placement{std::move(cluster)};
  BoundedCounter counter{placement, factor};
  const Stats unbounded = count(args, placement, &counter);
  const double diverted =
      static_cast<double>(counter.diverted()) / static_cast<double>(unbounded.keys);
  if (style.json) {
    out.write(bounded_json(counter.result(), factor, diverted, unbounded));
    return;
  }
  out.write(
      fmt::format("A bound of {} sends {} of requests past their owner. Without it, the busiest "
                  "node gets {:.3f}x its fair share.\n",
                  factor, percent(diverted), unbounded.peak_to_fair));
  print_stats(out, placement, counter.result(), style);
}

Exit run(const Arguments& args, Output& out) {
  const bool counts = has_user_keys(args, "--bound");
  const ReportStyle style{args};
  args.forbid_together("--html", "--bound");
  const auto page = html_file(args, {"RING", "--keys"});
  const Placement placement = load_ring(args.value("RING"));
  if (args.has("--bound")) {
    report_bounded(args, out, placement.cluster(), style);
    return Exit::done;
  }
  const Stats result = counts ? count(args, placement, nullptr) : stats(placement);
  if (page) {
    detail::write_file(*page, stats_page(placement, result));
  }
  print_stats(out, placement, result, style);
  return Exit::done;
}

}  // namespace

Command stats_command() {
  return {
      .name = "stats",
      .summary = "Show each node's and zone's share against its fair share",
      .positionals = {ring_argument},
      .options = {keys_option,
                  nul_option,
                  live_option,
                  {"--bound", "FACTOR",
                   "Take the keys as requests, and cap each node at FACTOR times its share"},
                  html_option,
                  json_option,
                  top_option,
                  all_option},
      .examples = {"stats ring.json", "stats ring.json --keys keys.txt",
                   "stats ring.json --keys keys.txt --bound 1.25", "stats ring.json --json"},
      .run = run,
  };
}

}  // namespace keywheel::cli
