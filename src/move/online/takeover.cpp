// Putting another server in the place of one that has failed, or doing without it.

#include <algorithm>

#include <fmt/format.h>

#include <keywheel/rebalance.hpp>
#include <keywheel/stats.hpp>

#include "core/text.hpp"
#include "move/online/diagnosis.hpp"
#include "move/online/epochs.hpp"
#include "move/online/phases.hpp"
#include "move/redis/servers.hpp"

namespace keywheel {
namespace detail {
namespace {

Cluster readdressed(Cluster ring, const std::string& from, const std::string& to) {
  for (Node& node : ring.nodes) {
    if (node.endpoint() == from) node.address = to;
  }
  return ring;
}

/// A guarded fleet, and one of its servers that is to go. Others may be down too.
class Takeover {
 public:
  /// `node` is a node's name, or its server's address.
  Takeover(Run& run, GuardedStore& store, std::string node)
      : run_(run), store_(store), node_(std::move(node)), server_(node_), move_(store.look(run)) {
    check_store(store, move_->backend, move_->sightings(), findings_);
    findings_.refuse();
    for (const Placement* ring : {&store.from(), &store.ring()}) {
      if (const NodeId id = ring->cluster().find(node_); id != no_node)
        server_ = ring->node(id).endpoint();
    }
    if (!move_->sightings().contains(server_))
      throw Error(ErrorCode::not_found,
                  "there is no node " + detail::quoted(node_) + " that owns keys");
  }

  bool fail_over(const std::string& address) {
    const ServerState heir = look_at_newcomer(address, Term::failover);
    if (store_.epoch().standing(heir.epoch) == Epoch::Standing::newer) {
      findings_.add(store_.name(),
                    fmt::format("it is behind {}: it has epoch {}, and that server has {}. It was "
                                "rolled back or restored, or another command is at work on it",
                                address, store_.guard().epoch, StoredEpoch(heir.epoch).number));
      findings_.way("To give the store the ring that this server is on",
                    {{Term::guard, store_.name(), Term::restore, Term::address, address}});
      findings_.raise();
    }
    std::string cause = why_not_heir(address, heir);
    const bool needs_force = cause.empty() && !run_.options().force && may_be_outdated(heir);
    if (needs_force) cause = "it is from an earlier ring, or was never a replica";
    if (!cause.empty()) {
      findings_.add(address,
                    "it is not an up-to-date replica of " + server_ +
                        " that has been made a primary: " + cause,
                    ErrorCode::invalid);
      findings_.way("With the right replica, once it has been sent REPLICAOF NO ONE",
                    {guard_command(Term::failover, "ADDRESS")});
      if (needs_force) {
        findings_.way(
            "If it is that server's replica, to take it as it is, without any keys that have moved "
            "there since",
            {guard_command(Term::failover, address) + force_flag});
      }
      findings_.last_way("If it has none, and there is an empty server for it",
                         {guard_command(Term::replace, "ADDRESS")});
      findings_.raise();
    }
    return switch_to(address, heir);
  }

  void replace(const std::string& address) {
    check_it_has_failed();
    const ServerState heir = look_at_newcomer(address, Term::replace);
    const std::unique_ptr<Servers> servers = move_->connect();
    if (!servers->check_servers(*move_, {address}, findings_)) findings_.raise();
    Flows held;
    Flows own;
    const auto sort_out = [&](int database, std::span<Entry> entries) {
      for (const Entry& entry : entries) {
        if (entry.key != epoch_key)
          (entry.key.starts_with(reserved_prefix) ? own : held)[address][server_].add(database,
                                                                                      entry);
      }
    };
    servers->list(address, sort_out, UINT64_MAX);
    if (is_guarded(heir) && store_.epoch().standing(heir.epoch) == Epoch::Standing::foreign &&
        !run_.options().force)
      findings_.add(address, "it belongs to another guarded fleet");
    for (const auto& [server, sighting] : move_->sightings()) {
      if (sighting.state.boot == heir.boot) findings_.add(two_names(address, server));
    }
    if (!held.empty() && !run_.options().delete_strays) {
      findings_.add(address, fmt::format("it is not empty: it holds {}, such as {}",
                                         counted(count_keys(held)), example_key(held.at(address))));
      findings_.way("If it is that node's replica", {guard_command(Term::failover, address)});
      findings_.last_way(
          fmt::format("If they are left over; this discards {}", counted(count_keys(held))),
          {guard_command(Term::replace, address) + Request{Term::delete_strays}});
    }
    if (!findings_.empty())
      findings_.way("With a server that is empty and sound",
                    {guard_command(Term::replace, "ADDRESS")});
    findings_.refuse();
    say_what_is_lost();
    move_->backend.epochs[address] = heir.epoch;
    erase_dormant_keys(*move_, held);
    // With none of keywheel's keys, it counts as a server that has lost its data.
    erase_keys(*move_, own);
    servers->erase(address, move_->backend.home, std::array{epoch_key});
    servers->share_code(usable_servers(), {address}, nullptr);
    switch_to(address);
  }

  void drop() {
    check_it_has_failed();
    const std::string heir = choose_heir();
    const Cluster shared = readdressed(store_.ring().cluster(), server_, heir);
    const Cluster without = without_its_nodes(shared, heir);
    const bool is_stable = store_.phase() == Phase::stable;
    if (is_stable && Change(store_.ring(), Placement(without)).sources() == std::vector{server_}) {
      clear_dormant_keys(without);
      say_what_is_lost();
      store_.enter(*move_, Phase::stable, without, {});
      settle(/*is_same_server=*/false);
      return;
    }
    // Other keys move too. So its nodes first share the heir, on which their keys are simply
    // absent.
    check_readdressable(heir);
    is_stable ? clear_dormant_keys(shared) : prepare_to_share(heir);
    say_what_is_lost();
    switch_to(heir);
    if (!is_stable) migrate(run_, store_, shared);
    if (!run_.any_failed() && !place_alike(store_.ring(), Placement(without)))
      migrate(run_, store_, without);
  }

 private:
  [[nodiscard]] Request guard_command(Term flag, const std::string& address) const {
    return {Term::guard, store_.name(), flag, node_, Term::address, address};
  }

  [[nodiscard]] bool is_usable(const std::string& server) const {
    Findings unused;
    return check_member(store_, server, move_->sightings().at(server), unused);
  }

  [[nodiscard]] std::vector<std::string> usable_servers() const {
    std::vector<std::string> servers = store_.servers();
    std::erase_if(servers, [&](const std::string& server) {
      return server == server_ || !is_usable(server);
    });
    return servers;
  }

  std::string choose_heir() {
    const std::vector<std::string> usable = usable_servers();
    for (const std::string& server : usable) {
      if (!node_at(store_.ring(), server).empty()) return server;
    }
    if (!usable.empty()) return usable.front();
    findings_.add(server_, "no other server is in working order to take its part");
    findings_.way("If there is an empty server for it", {guard_command(Term::replace, "ADDRESS")});
    findings_.raise();
  }

  /// With no node left, or under a scheme that cannot give one up, they stay on the heir.
  [[nodiscard]] Cluster without_its_nodes(Cluster ring, const std::string& heir) const {
    std::vector<std::string> names;
    for (const Node& node : store_.ring().cluster().nodes) {
      if (node.endpoint() == server_) names.push_back(node.name);
    }
    try {
      Cluster smaller = ring;
      if (!node_at(store_.ring(), heir).empty()) remove_nodes(smaller, names);
      ring = keep_level(ring, std::move(smaller));
    } catch (const Error& error) {
      run_.note(fmt::format("Its nodes stay in the ring, on {}: {}.", heir, error.what()));
    }
    return ring;
  }

  void check_readdressable(const std::string& address) const {
    for (const Placement* ring : {&store_.from(), &store_.ring()}) {
      if (fingerprint(readdressed(ring->cluster(), server_, address)) == ring->fingerprint())
        continue;
      throw Error(ErrorCode::invalid,
                  "node " + detail::quoted(node_) +
                      ": this scheme hashes its address, so a new one would move "
                      "keys; start a server at the old address, and guard the fleet again");
    }
  }

  ServerState look_at_newcomer(const std::string& address, Term flag) {
    check_readdressable(address);
    const Sighting sighting = look_at(run_, move_->backend, {address}).at(address);
    if (sighting.error) findings_.add(*sighting.error);
    if (move_->sightings().contains(address))
      findings_.add(address,
                    "it is not an up-to-date replica or a new server: it is in the ring already",
                    ErrorCode::invalid);
    findings_.default_way("With the right address", {guard_command(flag, "ADDRESS")});
    findings_.refuse();
    return sighting.state;
  }

  void check_it_has_failed() {
    const Sighting& sighting = move_->sightings().at(server_);
    if (sighting.error && !sighting.is_gone()) throw Error(*sighting.error);
    if (!is_usable(server_)) return;
    findings_.add(
        server_,
        "it is in working order, so its keys need not be lost; migrate to a ring without it");
    findings_.way("To see how the fleet stands", {{Term::status, store_.name(), Term::live}});
    findings_.raise();
  }

  /// An older epoch alone is no sign: its primary may have died before other failovers, or before
  /// it was given this phase's epoch.
  [[nodiscard]] bool may_be_outdated(const ServerState& heir) const {
    const StoredEpoch epoch(heir.epoch);
    return store_.epoch().standing(heir.epoch) == Epoch::Standing::older &&
           (heir.earlier_history.empty() || (epoch.fingerprint != store_.ring().fingerprint() &&
                                             epoch.fingerprint != store_.from().fingerprint()));
  }

  /// Empty if nothing speaks against it.
  [[nodiscard]] std::string why_not_heir(const std::string& address,
                                         const ServerState& heir) const {
    if (heir.is_replica) return "it is still a replica";
    const Epoch::Standing standing = store_.epoch().standing(heir.epoch);
    const bool may_have_evicted_it =
        move_->is_cache && heir.epoch.empty() && !heir.earlier_history.empty();
    if (!may_have_evicted_it && (!is_guarded(heir) || (standing != Epoch::Standing::current &&
                                                       standing != Epoch::Standing::older)))
      return "it does not have this fleet's epoch";
    for (const auto& [server, sighting] : move_->sightings()) {
      const bool follows_it =
          !heir.earlier_history.empty() && heir.earlier_history == sighting.state.history;
      const bool is_it =
          heir.boot == sighting.state.boot || (heir.record && heir.record->server == server);
      if (server != server_ && (follows_it || is_it)) return "it has the data of " + server;
    }
    constexpr std::uint64_t sample = 2000;
    std::uint64_t own = 0;
    std::map<std::string, std::uint64_t> others;
    const auto count = [&](int, std::span<Entry> entries) {
      for (const Entry& entry : entries) {
        const Change::Role role = move_->change.role(server_, entry.key);
        if (role != Change::Role::reserved)
          ++(role == Change::Role::stray ? others[move_->change.source(entry.key)] : own);
      }
    };
    move_->connect()->list(address, count, sample);
    for (const auto& [server, keys] : others) {
      if (keys > own) return "most of its keys are those of " + server;
    }
    return "";
  }

  void say_what_is_lost() const {
    const Stats shares = stats(store_.ring());
    double share = 0;
    for (std::size_t i = 0; i < shares.nodes.size(); ++i) {
      if (store_.ring().node(static_cast<NodeId>(i)).endpoint() == server_)
        share += shares.nodes[i].share;
    }
    std::uint64_t keys = 0;
    for (const std::string& server : usable_servers()) keys += move_->state(server).keys;
    const bool can_tell = share > 0 && share < 1 && keys > 0;
    run_.note(
        fmt::format("The keys that only {} held are lost. It owned {:.1f}% of the ring{}{}.",
                    server_, 100 * share,
                    can_tell ? fmt::format(", or about {:.0f} keys, going by the other servers",
                                           static_cast<double>(keys) * share / (1 - share))
                             : "",
                    store_.phase() == Phase::stable || move_->is_cache
                        ? ""
                        : "; of the keys that were moving, the copies on other servers are kept"));
  }

  /// Keys of the failed server that lie on others would be read again, with old values.
  void clear_dormant_keys(const Cluster& next) {
    const std::unique_ptr<Move> looked = store_.look(run_, store_.ring(), Placement(next));
    Move& step = *looked;
    std::vector<std::string> targets = usable_servers();
    std::erase_if(targets, [&](const std::string& server) {
      return !std::ranges::binary_search(step.targets, server);
    });
    step.leave_out(server_);
    erase_or_refuse(step, list_keys(step, targets, /*measured=*/false).arrived);
  }

  /// The same in mid-move, when all of its part goes to the heir.
  void clear_dormant_keys_of(const std::string& heir) {
    const std::unique_ptr<Move> step = store_.look(run_);
    step->leave_out(server_);
    KeyList dormant;
    const auto pick = [&](int database, std::span<Entry> entries) {
      for (const Entry& entry : entries) {
        if (step->change.role(server_, entry.key) != Change::Role::stray)
          dormant.add(database, entry);
      }
    };
    Listing listing = list_keys(*step, {heir}, /*measured=*/false);
    for (const auto& [owner, keys] : listing.strays[heir]) keys.for_each(pick);
    if (dormant.size() > 0) erase_or_refuse(*step, {{heir, {{server_, dormant}}}});
  }

  void erase_or_refuse(const Move& step, const Flows& dormant) {
    if (!dormant.empty() && !step.is_cache && !run_.options().delete_strays) {
      const Request again{Term::guard, store_.name(), Term::drop, node_};
      findings_.way("To leave those keys alone, if there is an empty server for it",
                    {guard_command(Term::replace, "ADDRESS")});
      explain_dormant_keys(step, dormant, again, run_.options().force, findings_);
      findings_.raise();
    }
    erase_dormant_keys(step, dormant);
  }

  /// In mid-move, the heir's record must not vouch for keys that it never had.
  void prepare_to_share(const std::string& heir) {
    spare_the_unsound(*move_);
    admit_all(*move_, store_);
    clear_dormant_keys_of(heir);
    if (move_->is_cache) return drop_old_copies(heir);
    const bool is_cleaning = store_.epoch().relies_on_copies();
    if (store_.phase() != Phase::move) copy_what_remains(*move_, server_, heir, CopyMode::add);
    if (move_->latest() == nullptr) return;
    const ServerState& state = move_->state(heir);
    Record record{.serial = move_->latest()->serial,
                  .stage = is_cleaning ? Record::Stage::copied : Record::Stage::copying,
                  .move = move_->latest()->move,
                  .boot = state.boot,
                  .evictions = state.evictions};
    if (move_->record(heir) != nullptr) record = *move_->record(heir);
    const bool has_all_sources = std::ranges::none_of(move_->sources, [&](const auto& source) {
      return source != server_ && move_->sightings().at(source).error;
    });
    record.whole = false;
    const bool has_own_part =
        move_->record(heir) != nullptr || !std::ranges::binary_search(move_->targets, heir);
    record.has_gaps = record.has_gaps || (is_cleaning && !(has_all_sources && has_own_part));
    record.ledger_is_whole = false;
    record.nodes = move_->node_count(heir) + move_->node_count(server_);
    move_->store_record(*move_->connect(), heir, std::move(record));
  }

  /// Of the keys that were moving to the failed server, and may have been written there.
  void drop_old_copies(const std::string& heir) const {
    std::vector<std::string> sources = usable_servers();
    Flows copies = list_keys(*move_, sources, /*measured=*/false).leaving;
    for (auto& [source, lists] : copies)
      std::erase_if(lists, [&](const auto& flow) { return flow.first != server_; });
    erase_keys(*move_, copies);
    // A source that is out of order keeps its own, but a server with no marks takes none. On
    // memcached a write has deleted the old copy.
    const auto is_left = [&](const std::string& source) {
      return source != server_ && !is_usable(source);
    };
    if (!move_->backend.is_memcached && std::ranges::any_of(move_->sources, is_left))
      RedisServers(move_->backend).erase_marks(heir);
  }

  /// Only `guard` admits a member that has lost its data, as its replica may still have that.
  void spare_the_unsound(Move& move) const {
    for (const auto& [server, sighting] : move.sightings()) {
      const Epoch::Standing standing = store_.epoch().standing(sighting.state.epoch);
      if (move_->sightings().contains(server) && !sighting.error &&
          ((standing == Epoch::Standing::missing && !move.is_cache) ||
           standing == Epoch::Standing::foreign)) {
        move.give_up_on(server,
                        Error(ErrorCode::conflict, server + ": it lacks this fleet's epoch"));
      }
    }
  }

  /// Or it would seem to have another's data. One that the failed server had from another stays so.
  void readdress_record(const std::string& address, const ServerState& replica) {
    if (!replica.record || replica.record->server != server_) return;
    Record record = *replica.record;
    record.server = address;
    move_->backend.epochs[address] = replica.epoch;
    move_->connect()->put_record(address, record, &replica);
  }

  /// `replica` is the state of the server at `address`, if that has the failed one's data.
  bool switch_to(const std::string& address, const std::optional<ServerState>& replica = {}) {
    if (replica) readdress_record(address, *replica);
    store_.enter(*move_, store_.phase(), readdressed(store_.ring().cluster(), server_, address),
                 readdressed(store_.from().cluster(), server_, address));
    return settle(/*is_same_server=*/replica && replica->boot == move_->state(server_).boot);
  }

  /// Fences the old server, and brings the others to the new epoch. Returns whether it is fenced.
  bool settle(bool is_same_server) {
    const bool fenced = is_same_server || dismiss(*move_, store_, server_, store_.guard().epoch);
    const std::unique_ptr<Move> after = store_.look(run_);
    spare_the_unsound(*after);
    admit_all(*after, store_);
    for (const auto& [server, sighting] : after->sightings()) {
      if (sighting.error) run_.note(fmt::format("Still out of order: {}.", sighting.error->what()));
    }
    return fenced;
  }

  Run& run_;
  GuardedStore& store_;
  std::string node_;
  std::string server_;
  std::unique_ptr<Move> move_;
  Findings findings_;
};

}  // namespace
}  // namespace detail

bool fail_over(RingStore& store, const ServerOptions& servers, const std::string& node,
               const std::string& address, const GuardOptions& options) {
  bool fenced = false;
  detail::run_guard(store, servers, options, {},
                    [&](detail::Run& run, detail::GuardedStore& guarded) {
                      fenced = detail::Takeover(run, guarded, node).fail_over(address);
                    });
  return fenced;
}

MigrationSummary replace_server(RingStore& store, const ServerOptions& servers,
                                const std::string& node, const std::string& address,
                                const GuardOptions& options) {
  return detail::run_guard(store, servers, options, {},
                           [&](detail::Run& run, detail::GuardedStore& guarded) {
                             detail::Takeover(run, guarded, node).replace(address);
                           });
}

MigrationSummary drop_server(RingStore& store, const ServerOptions& servers,
                             const std::string& node, const GuardOptions& options) {
  return detail::run_guard(store, servers, options, {},
                           [&](detail::Run& run, detail::GuardedStore& guarded) {
                             detail::Takeover(run, guarded, node).drop();
                           });
}

}  // namespace keywheel
