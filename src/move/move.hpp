#pragma once

#include <set>

#include "move/backend.hpp"
#include "move/run.hpp"

namespace keywheel::detail {

/// A name for the same ring that holds in any folder.
[[nodiscard]] std::string anywhere(const std::string& ring);

/// How a server was last found: its state, or why it could not be asked.
struct Sighting {
  [[nodiscard]] bool is_gone() const noexcept {
    return error && error->code() == ErrorCode::unavailable;
  }

  ServerState state{};
  std::optional<Error> error{};
};
using Sightings = std::map<std::string, Sighting>;

[[nodiscard]] Sightings look_at(Run& run, Backend& backend,
                                const std::vector<std::string>& servers);

/// The record of the latest attempt at a copy, of that way of moving, at the furthest stage that
/// any server has. Empty if there is none, or the move is finished.
[[nodiscard]] std::optional<Record> latest_record(const Sightings& sightings, bool online);

/// The refusal of a server that both rings together list under two addresses.
[[nodiscard]] Error two_names(const std::string& server, const std::string& other);

/// The copies of the moving keys that are on the sources, or those on the targets.
enum class Side : std::uint8_t { originals, copies };

/// How much has to be seen of a server before its copy of a key is relied on.
enum class Trust : std::uint8_t {
  /// It has all that it was given, or what clients have made of that.
  all,
  /// The same, but for keys with an expiry time, which it may have evicted.
  lasting,
  /// It may lack keys, but those that it has are good.
  present,
  /// It may also hold values from before the move, so they must equal the others.
  equal,
};

/// Whether a server that lacks this key can lack it only because a client has deleted it.
[[nodiscard]] inline bool vouches_for(Trust trust, const Entry& entry) noexcept {
  return trust == Trust::all || (trust == Trust::lasting && entry.expiry < 0);
}

/// What the steps of one move share: its rings, its servers and their records. Only while one
/// thread runs may anything but a const member be called.
class Move {
 public:
  /// Throws Error if the rings cannot be moved between.
  Move(Run& its_run, const Placement& from, const Placement& to, bool online);

  [[nodiscard]] bool is_online() const noexcept { return !backend.marks.empty(); }
  [[nodiscard]] std::unique_ptr<Servers> connect() const { return backend.connect(); }

  /// Asks every server for its state, and takes its epoch as the one to expect.
  void look();
  /// Finds out which hosts are busy with clients, unless the user has set a rate.
  void measure_load();
  /// Asks again, and throws if one that is not left out cannot be asked. Epochs are expected as
  /// before.
  void look_again();
  [[nodiscard]] const Sightings& sightings() const noexcept { return sightings_; }
  [[nodiscard]] const ServerState& state(const std::string& server) const {
    return sightings_.at(server).state;
  }
  /// The time by which a key that has expired on it may be gone.
  [[nodiscard]] std::int64_t now(const std::string& server) const;

  /// Takes the server to be one that could not be asked.
  void give_up_on(const std::string& server, Error cause) {
    sightings_.at(server).error = std::move(cause);
  }
  /// Goes on without this server.
  void leave_out(const std::string& server);
  [[nodiscard]] bool is_left_out(const std::string& server) const {
    return left_out_.contains(server);
  }

  /// As latest_record gives it, or null.
  [[nodiscard]] const Record* latest() const noexcept { return latest_ ? &*latest_ : nullptr; }
  /// A server's own record of that attempt, or null. One from before it took a dropped server's
  /// part does not count.
  [[nodiscard]] const Record* record_in(const ServerState& found) const noexcept;
  [[nodiscard]] const Record* record(const std::string& server) const {
    return record_in(state(server));
  }
  /// As Record::nodes.
  [[nodiscard]] std::uint64_t node_count(const std::string& server) const noexcept;
  /// Whether its record was written to another server, as when it has loaded that server's
  /// snapshot or been its replica. With the writers stopped, only those of these rings count.
  [[nodiscard]] bool has_anothers_data(const ServerState& found) const noexcept;
  /// Whether it is another run of the server than the attempt began on.
  [[nodiscard]] bool has_restarted(const ServerState& found) const noexcept;
  /// At least how many keys it has evicted since the attempt began.
  [[nodiscard]] std::uint64_t evicted(const ServerState& found) const noexcept;
  /// How far the server can be relied on, when the copies on the other `side` are to be deleted.
  [[nodiscard]] Trust trust(const ServerState& found, Side side) const noexcept;

  /// Begins an attempt: gives each server that has a part a record at Stage::copying.
  void begin_attempt(const std::string& id);
  void store_record(Servers& servers, const std::string& server, Record record);
  /// Lets `edit` change each of those servers' records, and stores them, the targets' first.
  void update_records(const std::function<void(const std::string& server, Record&)>& edit);

  /// From now on, any write to one of the servers that is not this command's ends is_quiet.
  void watch(const std::vector<std::string>& servers) const;
  /// The same from when its record was written, if the server was quiet until then.
  void watch_from_records();
  /// Makes is_quiet false.
  void unwatch(const std::string& server) const;
  /// What its count is if it is quiet.
  [[nodiscard]] WriteCount quiet_count(const std::string& server) const;
  [[nodiscard]] bool is_quiet(Servers& servers, const std::string& server) const {
    return servers.state(server).count == quiet_count(server);
  }

  /// Calls `work` for each list, on one thread for each server that holds some.
  using FlowWork = std::function<void(Servers&, const std::string& holder, const std::string& other,
                                      const KeyList& keys)>;
  void for_each_flow(const Flows& flows, const FlowWork& work) const;

  /// `migrate` on the two rings as the user named them, without the flags that choose a step.
  [[nodiscard]] Request command() const;

  Run& run;
  const Change change;
  mutable Backend backend;
  /// Doubt about a key drops it. Online, it is as the ring that clients follow says.
  const bool is_cache;
  /// These leave out the servers that are left out.
  std::vector<std::string> sources;
  std::vector<std::string> targets;
  /// Both together.
  std::vector<std::string> involved;

 private:
  Sightings sightings_;
  std::map<std::string, std::uint64_t> node_counts_;
  std::set<std::string> left_out_;
  std::optional<Record> latest_;
  /// Each server's count less this command's own writes, while it is quiet.
  mutable std::map<std::string, WriteCount> quiet_;
  mutable std::mutex quiet_mutex_;
};

/// Flows that several threads add to.
class FlowCollector {
 public:
  /// An empty list is left out.
  void add(const std::string& holder, const std::string& other, KeyList keys);
  void add(const std::string& holder, KeyLists lists);
  [[nodiscard]] Flows take() noexcept { return std::exchange(flows_, {}); }

 private:
  std::mutex mutex_;
  Flows flows_;
};

/// The first key of the lists, in quotes, with its database unless that is 0.
[[nodiscard]] std::string example_key(const KeyLists& lists);

}  // namespace keywheel::detail
