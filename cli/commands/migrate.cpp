// migrate and guard.

#include <thread>

#include "args/cluster_arguments.hpp"
#include "commands/commands.hpp"
#include "io/progress.hpp"
#include "io/rings.hpp"
#include "io/stop_signals.hpp"
#include "report/advice.hpp"
#include "report/migration_report.hpp"
#include "report/table.hpp"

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
  args.forbid_together("--refill", "--abandon");
  args.forbid_together("--refill", "--restart");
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
      .force = args.has("--force"),
      .refill = args.has("--refill"),
      .current_name = args.value("CURRENT"),
      .next_name = args.value(args.has("NEW") ? "NEW" : "CURRENT"),
      .stop = stop.get_token(),
      .on_progress = [&](const MigrationProgress& now) {
        progress->update_step(now.step, now.done, now.total);
      }};

  if (args.has("--dry-run")) {
    MoveSurvey survey =
        survey_move(read_ring(args.value("CURRENT")), read_ring(args.value("NEW")), options);
    if (!survey.ways.empty()) {
      survey.summary.notes.push_back(advice(survey.ways).substr(1));
    }
    progress.reset();
    print_survey(out, survey, style);
    return survey.summary.complete ? Exit::done : Exit::failed;
  }
  const MigrationSummary summary = migrate(args, options);
  progress.reset();
  const bool is_plain_move = !args.has("--writers-stopped") && !args.has("--revert") &&
                             !options.delete_strays && !options.refill && !options.force;
  print_summary(out, summary, is_plain_move, style);
  return summary.complete ? Exit::done : Exit::failed;
}

void check_guard_usage(const Arguments& args) {
  const std::array jobs{"--failover", "--replace", "--drop", "--restore", "--off", "--data"};
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      args.forbid_together(jobs[j], jobs[i]);
    }
  }
  args.require_with("--failover", "--address");
  args.require_with("--replace", "--address");
  if (!args.has("--replace")) {
    if (!args.has("--restore")) {
      args.require_with("--address", "--failover");
    }
    args.require_with("--delete-strays", "--drop");
  }
  args.require_with("RING", "--restore");
}

Exit run_guard(const Arguments& args, Output& out) {
  check_guard_usage(args);
  const auto store = writable_store(args.value("STORE"));
  const ServerOptions servers = ServerOptions::from_environment();
  const GuardOptions options{
      .force = args.has("--force"),
      .delete_strays = args.has("--delete-strays"),
      .data = args.has("--data") ? std::optional(parse_data(args.value("--data"))) : std::nullopt,
      .address = args.has("--address") ? args.value("--address") : ""};
  MigrationSummary summary{.complete = true};
  std::string verdict;
  if (args.has("--failover")) {
    verdict = fail_over(*store, servers, args.value("--failover"), options.address, options)
                  ? options.address + " has taken over, and clients with the old ring are shut out."
                  : options.address +
                        " has taken over. Clients could not be shut out of the old server: let it "
                        "take no writes until every client has the new ring.";
  } else if (args.has("--replace")) {
    summary =
        replace_server(*store, servers, args.value("--replace"), args.value("--address"), options);
    verdict = "The new server has taken over.";
  } else if (args.has("--drop")) {
    summary = drop_server(*store, servers, args.value("--drop"), options);
    verdict = "The other servers have taken over.";
  } else if (args.has("--restore")) {
    const auto copy =
        args.has("RING") ? std::optional(read_ring(args.value("RING"))) : std::nullopt;
    summary = restore_store(*store, servers, copy, options);
    verdict = "The store and its servers agree.";
  } else if (args.has("--off")) {
    summary = unguard_fleet(*store, servers, options.force);
    verdict = "The fleet is not guarded.";
  } else {
    summary = guard_fleet(*store, servers, options);
    verdict =
        read_ring(args.value("STORE")).backend == "memcached"
            ? "The fleet is guarded, as a cache. Every writer must go through keywheel's proxy, or "
              "a\nmigration can leave old values behind."
            : "The fleet is guarded. Every writer must go through keywheel's proxy or client, and "
              "a\nscript must declare every key that it touches, or a migration can lose its "
              "writes.";
  }
  print_findings(out, summary);
  if (summary.complete) {
    out.write(verdict + "\n");
  }
  return summary.complete ? Exit::done : Exit::failed;
}

}  // namespace

Command migrate_command() {
  return {
      .name = "migrate",
      .summary = "Move the data of a Redis, Valkey or memcached fleet to a new ring",
      .positionals = {{"CURRENT", "Where clients read the ring: a file, or etcd://host:port/key"},
                      {"NEW", "The ring to go to", Count::optional}},
      .options =
          {{"--dry-run", "", "Show what would move and what would be refused, and change nothing"},
           {"--revert", "", "Take an unfinished online move back to the old ring"},
           {"--writers-stopped", "",
            "Copy the keys while nothing writes; needs no guard and no proxy"},
           {"--finish", "", "With --writers-stopped, once clients use NEW: delete the old copies"},
           {"--abandon", "",
            "With --writers-stopped, if no client has used NEW: delete the new copies"},
           {"--restart", "", "The same as --abandon, and then copy again"},
           {"--refill", "", "Copy a key again if its owner lacks it; deleted keys can come back"},
           {"--force", "", "Go on despite a refusal that names it; keys in doubt stay, as strays"},
           {"--delete-strays", "",
            "Delete strays (keys on the wrong server) that clients would begin to read; with "
            "--force, also keys in doubt"},
           {"--rate", "N",
            "Move at most N keys a second; by default, it slows down on busy servers"},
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
      .summary = "Make servers ready for `migrate`, or replace one that has failed",
      .positionals = {store_argument,
                      {"RING", "With --restore: a file with the ring that the servers are on",
                       Count::optional}},
      .options =
          {{"--failover", "NODE",
            "NODE's data is now at --address: a promoted replica, or the same server"},
           {"--replace", "NODE",
            "NODE's server is gone, with its keys; use the empty one at --address"},
           {"--address", "A", "The new server's address; with --restore, one more server to ask"},
           {"--drop", "NODE", "NODE's server is gone, with its keys; the others take its share"},
           {"--delete-strays", "",
            "With --replace or --drop: delete strays that clients would begin to read"},
           {"--restore", "", "The store was rolled back; give it the ring that its servers are on"},
           data_option,
           {"--off", "", "End the guard; clients go on working"},
           {"--force", "",
            "Go on despite a refusal that names it, such as --off with a server down"}},
      .examples =
          {"guard etcd://127.0.0.1:2379/cache/ring", "guard ring.json --data cache",
           "guard etcd://127.0.0.1:2379/cache/ring --failover cache-2 --address 10.0.0.9:6379"},
      .run = run_guard,
  };
}

}  // namespace keywheel::cli
