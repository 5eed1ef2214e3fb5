#include "commands.hpp"
#include "key_reader.hpp"
#include "reports.hpp"
#include "rings.hpp"
#include "table.hpp"

namespace keywheel::cli {
namespace {

Stats count(const Arguments& args, const Placement& placement) {
  StatsCounter counter{placement};
  count_keys(args, /*show_progress=*/true, [&](std::span<const std::string_view> keys) {
    placement.check_keys(keys);
    counter.add(keys);
    return true;
  });
  return counter.result();
}

Exit run(const Arguments& args, Output& out) {
  args.require_with("-0", "--keys");
  const ReportStyle style{args};
  const Placement placement = load_ring(args.value("RING"));
  print_stats(out, placement, args.has("--keys") ? count(args, placement) : stats(placement),
              style);
  return Exit::done;
}

}  // namespace

Command stats_command() {
  return {
      .name = "stats",
      .summary = "Show each node's and zone's share against its fair share",
      .positionals = {ring_argument},
      .options = {keys_option, nul_option, json_option, top_option, all_option},
      .examples = {"stats ring.json", "stats ring.json --keys keys.txt", "stats ring.json --json"},
      .run = run,
  };
}

}  // namespace keywheel::cli
