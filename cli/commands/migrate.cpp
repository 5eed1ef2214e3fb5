// migrate and guard.

#include <thread>

#include "commands.hpp"
#include "migration_report.hpp"
#include "progress.hpp"
#include "rings.hpp"
#include "stop_signals.hpp"
#include "table.hpp"

namespace keywheel::cli {
namespace {

void check_usage(const Arguments& args) {
  args.require_with("--finish", "--writers-stopped");
  args.require_with("--restart", "--writers-stopped");
  args.require_with("--abandon", "--writers-stopped");
  args.forbid_together("--restart", "--finish");
  for (const char* other : {"--finish", "--restart", "--dry-run"}) {
    args.forbid_together("--abandon", other);
  }
  if (args.has("--revert") && args.has("--writers-stopped")) {
    throw UsageError("--revert is for an online migration; with --writers-stopped, use --abandon");
  }
  args.forbid_together("--revert", "--dry-run");
  args.forbid_together("--finish", "--dry-run");
  if (!args.has("NEW") && !args.has("--revert")) {
    throw UsageError("NEW is missing");
  }
}

MigrationSummary migrate(const Arguments& args, const MigrationOptions& options) {
  const std::string& current = args.value("CURRENT");
  if (args.has("--revert")) {
    return revert_online(*writable_store(current), options);
  }
  const Cluster next = read_ring(args.value("NEW"));
  if (args.has("--writers-stopped")) {
    const auto step = args.has("--abandon")  ? abandon_stopped
                      : args.has("--finish") ? finish_stopped
                                             : copy_stopped;
    return step(read_ring(current), next, options);
  }
  return migrate_online(*writable_store(current), next, options);
}

Exit run_migrate(const Arguments& args, Output& out) {
  check_usage(args);
  const ReportStyle style{args};
  const StopSignals signals;
  std::stop_source stop;
  const std::jthread listener([&](const std::stop_token& done) {
    while (!done.stop_requested()) {
      // A second signal does not wait. Every step is safe to abandon.
      if (signals.wait_for(std::chrono::milliseconds(20)) && !stop.request_stop()) {
        std::_Exit(static_cast<int>(Exit::failed));
      }
    }
  });
  std::optional<Progress> progress{std::in_place};
  const MigrationOptions options{
      .servers = ServerOptions::from_environment(),
      .rate = args.has("--rate") ? parse_real("--rate", args.value("--rate"), 1, 1e9, "") : 0,
      .delete_strays = args.has("--delete-strays"),
      .restart = args.has("--restart"),
      .stop = stop.get_token(),
      .on_progress = [&](const MigrationProgress& now) {
        progress->update_step(now.step, now.done, now.total);
      }};

  if (args.has("--dry-run")) {
    const MoveSurvey survey =
        survey_move(read_ring(args.value("CURRENT")), read_ring(args.value("NEW")), options);
    progress.reset();
    print_survey(out, survey, style);
    return survey.summary.complete ? Exit::done : Exit::failed;
  }
  const MigrationSummary summary = migrate(args, options);
  progress.reset();
  print_summary(out, summary, style);
  return summary.complete ? Exit::done : Exit::failed;
}

Exit run_guard(const Arguments& args, Output& out) {
  args.require_with("--force", "--off");
  args.require_with("--failover", "--address");
  args.require_with("--address", "--failover");
  args.forbid_together("--failover", "--off");
  const auto store = writable_store(args.value("STORE"));
  if (args.has("--failover")) {
    const bool fenced = fail_over(*store, ServerOptions::from_environment(),
                                  args.value("--failover"), args.value("--address"));
    out.write(fenced ? "The replica has taken over, and the old server is fenced.\n"
                     : "The replica has taken over. The old server could not be fenced: let it "
                       "take no writes until every client has the new ring.\n");
  } else if (args.has("--off")) {
    unguard_fleet(*store, ServerOptions::from_environment(), args.has("--force"));
    out.write("The fleet is not guarded.\n");
  } else {
    guard_fleet(*store, ServerOptions::from_environment());
    out.write("The fleet is guarded. Every writer must use keywheel's client.\n");
  }
  return Exit::done;
}

}  // namespace

Command migrate_command() {
  return {
      .name = "migrate",
      .summary = "Move the data of a Redis, Valkey or memcached fleet to a new ring",
      .positionals = {{"CURRENT",
                       "The store that clients follow; with --writers-stopped, any ring"},
                      {"NEW", "The ring to go to", Count::optional}},
      .options = {{"--dry-run", "",
                   "Show keys and bytes by node pair, and the biggest keys; write nothing"},
                  {"--revert", "", "Take an unfinished online migration back"},
                  {"--writers-stopped", "", "Copy and verify for any client, while nothing writes"},
                  {"--finish", "",
                   "After that, and after the clients have switched: delete the old copies"},
                  {"--abandon", "",
                   "Instead of --finish, if no client has used NEW: delete the new copies"},
                  {"--restart", "",
                   "Drop an earlier attempt's copies; only if no client has used NEW"},
                  {"--delete-strays", "",
                   "Delete leftover keys that would come to life on their new owner"},
                  {"--rate", "N", "At most N keys a second"},
                  json_option,
                  top_option,
                  all_option},
      .examples = {"migrate etcd://127.0.0.1:2379/cache/ring new.json --dry-run",
                   "migrate etcd://127.0.0.1:2379/cache/ring new.json --rate 50000",
                   "migrate old.json new.json --writers-stopped",
                   "migrate old.json new.json --writers-stopped --finish"},
      .run = run_migrate,
  };
}

Command guard_command() {
  return {
      .name = "guard",
      .summary = "Ready a Redis or Valkey fleet for keywheel's client and online migration",
      .positionals = {store_argument},
      .options = {{"--failover", "NODE", "Its replica has been made a primary, at --address"},
                  {"--address", "A", "With --failover"},
                  {"--off", "", "End the guard; keywheel's clients then fail"},
                  {"--force", "", "With --off: even during a migration, or with a server down"}},
      .examples = {"guard etcd://127.0.0.1:2379/cache/ring"},
      .run = run_guard,
  };
}

}  // namespace keywheel::cli
