#include <fmt/core.h>
#include <keywheel/migration.hpp>
#include <keywheel/report_json.hpp>
#include <keywheel/ring_file.hpp>

#include "commands/commands.hpp"
#include "core/addresses.hpp"
#include "io/rings.hpp"
#include "report/reports.hpp"
#include "report/risk.hpp"
#include "report/table.hpp"
#include "ring_warnings.hpp"
#include "store/readers.hpp"

namespace keywheel::cli {
namespace {

Exit run(const Arguments& args, Output& out) {
  const ReportStyle style{args};
  const auto store = writable_store(args.value("STORE"));
  const std::optional<Revision> current = store->read();
  std::uint64_t version = current ? current->version : 0;
  if (args.has("--if-version") &&
      parse_whole("--if-version", args.value("--if-version"), 0) != version) {
    throw Error(ErrorCode::conflict,
                fmt::format("{}: it is at version {}, not {}; someone else has published",
                            store->location(), version, args.value("--if-version")));
  }
  const Cluster wanted = read_ring(args.value("RING"));
  detail::check_addresses(wanted);
  const Cluster serving = last_good(*store, current).cluster;
  const Placement next{publishable(serving, wanted)};
  const Plan result = plan(Placement{serving}, next);
  if (!style.json) {
    print_plan(out, result, style);
    out.flush();
  }
  refuse_risky(args, result);
  warn_of_replicas(next, result.after);
  warn_if_unfollowable(next);

  const std::string text = format_cluster(next.cluster());
  const bool dry_run = args.has("--dry-run");
  // A file that is the same still becomes a store, with a history.
  const bool is_news = !current || current->text != text || !is_shared(store->location());
  if (dry_run) {
    detail::check_readers(*store, text, current);
  } else if (is_news) {
    version = store->publish(text, current);
  }
  if (style.json) {
    out.write(fmt::format(R"({{"published":{},"version":{},"fingerprint":"{}","plan":{}}})"
                          "\n",
                          is_news && !dry_run, version, next.fingerprint(), to_json(result)));
  } else if (dry_run) {
    out.write("\nDry run: nothing is published.\n");
  } else {
    out.write(fmt::format("\n{} version {}, fingerprint {}.\n",
                          is_news ? "Published" : "That is already", version, next.fingerprint()));
  }
  return Exit::done;
}

}  // namespace

Command publish_command() {
  return {
      .name = "publish",
      .summary = "Make a ring the one that a store's clients use",
      .positionals = {{"RING", "A ring file, a store, or STORE@VERSION to roll back"},
                      store_argument},
      .options = {force_option,
                  {"--if-version", "N", "Fail unless the store is at this version; 0 for none"},
                  dry_run_option,
                  json_option,
                  top_option,
                  all_option},
      .examples = {"publish ring.json shared.json",
                   "publish new.json etcd://127.0.0.1:2379/cache/ring",
                   "publish shared.json@1 shared.json"},
      .run = run,
  };
}

}  // namespace keywheel::cli
