#include <keywheel/ring_file.hpp>

#include "commands/commands.hpp"
#include "io/rings.hpp"
#include "report/json_reports.hpp"
#include "report/reports.hpp"
#include "report/table.hpp"

namespace keywheel::cli {
namespace {

Exit run(const Arguments& args, Output& out) {
  const ReportStyle style{args};
  const auto store = open_store(args.value("STORE"));
  const std::vector<Revision> revisions = store->history(RingStore::history_depth);
  if (revisions.empty()) {
    std::ignore = newest_of(*store);
  }
  if (style.json) {
    out.write(history_json(revisions));
    return Exit::done;
  }
  constexpr auto left = Table::Align::left;
  Table table{{{"VERSION"}, {"FINGERPRINT", left}, {"NODES"}, {"SCHEME", left}, {"PHASE", left}}};
  bool is_guarded = false;
  for (const Revision& revision : revisions) {
    const std::string version = std::to_string(revision.version);
    const auto rank = static_cast<double>(revision.version);
    try {
      const Cluster cluster = parse_cluster(revision.text);
      const std::string print = fingerprint(cluster);
      const std::string phase{cluster.guard ? to_string(cluster.guard->phase) : "-"};
      is_guarded |= &revision == revisions.data() && cluster.guard.has_value();
      table.add(
          {.cells = {version, print, std::to_string(cluster.nodes.size()), cluster.scheme, phase},
           .rank = rank});
    } catch (const Error&) {
      table.add({.cells = {version, "not valid", "-", "-", "-"}, .rank = rank});
    }
  }
  out.write(
      is_guarded
          ? "The newest first. To roll back, data and all: keywheel migrate STORE STORE@VERSION\n"
          : "The newest first. To roll back: keywheel publish STORE@VERSION STORE\n");
  table.print(out, style.max_rows);
  return Exit::done;
}

}  // namespace

Command history_command() {
  return {
      .name = "history",
      .summary = "List a store's versions",
      .positionals = {store_argument},
      .options = {json_option, top_option, all_option},
      .examples = {"history ring.json", "history etcd://127.0.0.1:2379/cache/ring --json"},
      .run = run,
  };
}

}  // namespace keywheel::cli
