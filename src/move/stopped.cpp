// A move with the writers stopped: what the servers' markers allow, and in which order.

#include <algorithm>

#include <keywheel/error.hpp>

#include "move/marker.hpp"
#include "move/stopped_steps.hpp"

namespace keywheel {
namespace detail {
namespace {

using Stage = Marker::Stage;

constexpr std::string_view restart_advice =
    "--restart drops the earlier copies and starts afresh, which is safe only if no client has "
    "used the new ring";

[[noreturn]] void refuse(const std::string& server, const std::string& cause) {
  throw Error(ErrorCode::conflict, server + ": " + cause);
}

class StoppedMove {
 public:
  StoppedMove(Run& run, const Cluster& before, const Cluster& after)
      : run_(run),
        change_(Placement(before), Placement(after)),
        id_(move_id(change_)),
        servers_(change_.servers()),
        backend_(
            backend_of(change_.from().cluster(), change_.to().cluster(), run.options().servers)),
        steps_(run, change_, *backend_) {
    if (before.guard || after.guard) {
      throw Error(ErrorCode::invalid,
                  "guard: the ring is guarded, so its keys move online; run migrate on its store "
                  "without --writers-stopped");
    }
    read_markers();
  }

  void copy() {
    const bool restart = run_.options().restart;
    for (const auto& [server, marker] : markers_) {
      if (marker.move != id_ && (!restart || marker.stage == Stage::finishing))
        refuse_other_move(server);
      if (marker.stage == Stage::finishing && restart) refuse_as_too_late(server);
    }
    if (!restart && (count(Stage::copied) == servers_.size() || count(Stage::finishing) > 0)) {
      // Or writers that went back to the old ring would be told to switch to stale copies.
      if (count(Stage::finishing) == 0) check_old_copies();
      run_.note(
          "The keys were copied before, so nothing was copied now. Run --finish once every "
          "client uses the new ring.");
      return;
    }
    if (!restart && markers_.size() == servers_.size()) {
      resume();
    } else {
      begin();
    }
    copy_and_verify();
  }

  void finish() {
    for (const auto& [server, marker] : markers_) {
      if (marker.move != id_) refuse_other_move(server);
      if (marker.stage == Stage::copying)
        refuse(server, "the copy is not complete, so nothing was deleted; run it without --finish");
    }
    if (markers_.size() == servers_.size()) {
      delete_old_copies();
    } else if (steps_.any_old_copies()) {
      refuse(unmarked_server(),
             "it has no record of a copy between these rings, so nothing was deleted. Either none "
             "was made, or the server has lost data since");
    } else {
      run_.note("No old copies are left.");
    }
    erase_markers();
  }

  void abandon() {
    // Without a marker, what the targets hold may be a finished move's only copy.
    if (markers_.empty()) return run_.note("No move is under way, so nothing was deleted.");
    for (const auto& [server, marker] : markers_) {
      if (marker.move != id_) refuse_other_move(server);
      if (marker.stage == Stage::finishing) refuse_as_too_late(server);
    }
    if (!run_.options().delete_strays) check_copies_are_spare();
    drop_copies();
    erase_markers();
  }

 private:
  void erase_markers() {
    const std::unique_ptr<Fleet> fleet = backend_->connect();
    for (const std::string& server : servers_) fleet->erase(server, 0, std::array{marker_key});
  }

  /// Refuses unless the originals are still there, and no client can have written to a copy.
  void check_copies_are_spare() const {
    const auto doubt = [](const std::string& server, const std::string& cause) {
      refuse(server, cause +
                         ". Nothing was deleted. If the old ring has all the data that you need, "
                         "add --delete-strays");
    };
    if (markers_.size() < servers_.size())
      doubt(unmarked_server(), "it has lost its record of the copy, and perhaps keys with it");
    const std::vector<std::string> targets = change_.targets();
    const std::unique_ptr<Fleet> fleet = backend_->connect();
    for (const auto& [server, marker] : markers_) {
      // Until the copy is complete, no client has been told to switch.
      if (marker.stage != Stage::copied) continue;
      const WriteCount now = others_writes(*fleet, server);
      if (now.boot != marker.count.boot)
        doubt(server, "it has restarted since the copy, and may have lost keys");
      if (now == marker.count || std::ranges::count(targets, server) == 0) continue;
      doubt(server,
            "it was written to since the copy, so clients may have used the new ring. To go back "
            "with their writes, run --finish and then migrate from the new ring to the old");
    }
  }

  void drop_copies() {
    // No later run may trust the copies once some are gone, and no server has this boot.
    const Marker spoiled{id_, Stage::copying, {.boot = "none"}};
    const std::unique_ptr<Fleet> fleet = backend_->connect();
    for (const std::string& server : servers_) fleet->write_marker(server, spoiled.text());
    steps_.clear_targets(/*remove=*/true);
  }

  void read_markers() {
    const std::unique_ptr<Fleet> fleet = backend_->connect();
    for (const std::string& server : servers_) {
      std::optional<std::string> text;
      try {
        text = fleet->read_marker(server);
      } catch (const Error& error) {
        // A server of the wrong kind is better explained by preflight.
        if (error.code() == ErrorCode::server) backend_->connect()->inspect(change_);
        throw;
      }
      if (text) markers_[server] = Marker::parse(*text).value_or(Marker{});
    }
  }

  [[nodiscard]] std::size_t count(Stage stage) const {
    return std::ranges::count_if(markers_, [&](const auto& entry) {
      return entry.second.move == id_ && entry.second.stage == stage;
    });
  }

  [[nodiscard]] const std::string& unmarked_server() const {
    return *std::ranges::find_if(servers_,
                                 [&](const auto& server) { return !markers_.contains(server); });
  }

  [[noreturn]] static void refuse_other_move(const std::string& server) {
    refuse(server,
           "it is part of an unfinished move between other rings. Run --finish with those rings, "
           "or --abandon if no client has used that move's copies");
  }

  [[noreturn]] static void refuse_as_too_late(const std::string& server) {
    refuse(server,
           "--finish has begun to delete the originals, so it is too late to drop the copies");
  }

  /// The server's count, less what this run has added to it.
  [[nodiscard]] WriteCount others_writes(Fleet& fleet, const std::string& server) const {
    WriteCount count = fleet.write_count(server);
    count.writes -= backend_->own_writes(server);
    return count;
  }

  void begin() {
    const bool is_afresh =
        run_.options().restart && count(Stage::copying) + count(Stage::copied) > 0;
    if (!is_afresh && count(Stage::copied) > 0) {
      refuse(unmarked_server(), "it has lost its record of the copy, and perhaps keys with it. " +
                                    std::string(restart_advice));
    }
    // They go first, or preflight would count their room twice.
    if (is_afresh) drop_copies();
    backend_->connect()->preflight(change_);
    // The lists that the copy goes by are made later, once writes are being counted.
    StoppedSteps look_ahead(run_, change_, *backend_, /*report_strays=*/false);
    // With nothing left to copy, what the targets hold is a finished move's only copy.
    if (!is_afresh)
      steps_.clear_targets(run_.options().delete_strays && look_ahead.any_old_copies());
    look_ahead.check_room();
    const std::unique_ptr<Fleet> fleet = backend_->connect();
    for (const std::string& server : servers_) baseline_[server] = others_writes(*fleet, server);
  }

  void resume() {
    const std::unique_ptr<Fleet> fleet = backend_->connect();
    for (const auto& [server, marker] : markers_) {
      baseline_[server] = marker.count;
      if (others_writes(*fleet, server) == marker.count) continue;
      refuse(server,
             "it was written to or restarted since the copy began, so the copies may be "
             "out of date. " +
                 std::string(restart_advice));
    }
    run_.note("Carried on with an earlier copy.");
  }

  void mark(Fleet& fleet, const std::string& server, Stage stage, std::string witness = {}) {
    Marker marker{id_, stage, baseline_.at(server), std::move(witness)};
    marker.count.writes += backend_->own_writes(server) + backend_->writes_per_marker();
    fleet.write_marker(server, marker.text());
  }

  void mark_all(Stage stage, StoppedSteps::Witnesses witnesses = {}) {
    const std::unique_ptr<Fleet> fleet = backend_->connect();
    for (const std::string& server : servers_) mark(*fleet, server, stage, witnesses[server]);
  }

  /// Leaves counts that include this run's writes, so that the next run can carry on.
  void mark_unfinished() {
    for (const std::string& server : servers_) {
      try {
        mark(*backend_->connect(), server, Stage::copying);
      } catch (const Error& error) {
        run_.note(std::string(error.what()) + ". The next copy may need --restart.");
      }
    }
  }

  void check_no_writes() {
    const std::unique_ptr<Fleet> fleet = backend_->connect();
    for (const auto& [server, before] : baseline_) {
      const WriteCount now = others_writes(*fleet, server);
      if (now == before) continue;
      refuse(server, std::string(now.boot == before.boot ? "writes went on" : "it restarted") +
                         " during the copy. No original was deleted; do not switch. Stop every "
                         "writer and copy again: " +
                         std::string(restart_advice));
    }
  }

  [[nodiscard]] std::map<std::string, std::uint64_t> evictions() const {
    const std::unique_ptr<Fleet> fleet = backend_->connect();
    std::map<std::string, std::uint64_t> counts;
    for (const std::string& target : change_.targets())
      counts[target] = fleet->memory(target).evictions;
    return counts;
  }

  void copy_and_verify() {
    mark_all(Stage::copying);
    const auto evictions_before = evictions();
    StoppedSteps::Witnesses witnesses;
    try {
      witnesses = steps_.copy();
      if (!run_.any_failed()) steps_.verify();
      check_no_writes();
      for (const auto& [target, count] : evictions()) {
        if (count == evictions_before.at(target)) continue;
        refuse(target,
               "it evicted keys during the copy. No original was deleted; give it more memory and "
               "run the command again");
      }
    } catch (...) {
      mark_unfinished();
      throw;
    }
    if (run_.any_failed()) return mark_unfinished();
    mark_all(Stage::copied, std::move(witnesses));
    run_.note("Switch every client to the new ring, start the writers, and then run --finish.");
  }

  void check_old_copies() {
    // A source that may have begun deleting can no longer be compared with its witness.
    StoppedSteps::Witnesses witnesses;
    for (const auto& [server, marker] : markers_) {
      if (marker.stage == Stage::copied) witnesses[server] = marker.witness;
    }
    steps_.check_old_copies(witnesses);
  }

  void delete_old_copies() {
    check_old_copies();
    const std::unique_ptr<Fleet> fleet = backend_->connect();
    for (auto& [server, marker] : markers_) {
      marker.stage = Stage::finishing;
      fleet->write_marker(server, marker.text());
    }
    steps_.delete_old_copies();
  }

  Run& run_;
  Change change_;
  std::string id_;
  std::vector<std::string> servers_;
  std::unique_ptr<Backend> backend_;
  StoppedSteps steps_;
  /// As found at the start. One that cannot be read counts as another move's.
  std::map<std::string, Marker> markers_;
  /// What others_writes must give until the copy is verified.
  std::map<std::string, WriteCount> baseline_;
};

}  // namespace
}  // namespace detail

MigrationSummary copy_stopped(const Cluster& before, const Cluster& after,
                              const MigrationOptions& options) {
  return detail::Run::of(options,
                         [&](detail::Run& run) { detail::StoppedMove(run, before, after).copy(); });
}

MigrationSummary finish_stopped(const Cluster& before, const Cluster& after,
                                const MigrationOptions& options) {
  return detail::Run::of(
      options, [&](detail::Run& run) { detail::StoppedMove(run, before, after).finish(); });
}

MigrationSummary abandon_stopped(const Cluster& before, const Cluster& after,
                                 const MigrationOptions& options) {
  return detail::Run::of(
      options, [&](detail::Run& run) { detail::StoppedMove(run, before, after).abandon(); });
}

}  // namespace keywheel
