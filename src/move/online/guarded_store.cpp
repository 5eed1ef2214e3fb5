#include "move/online/guarded_store.hpp"

#include <algorithm>

#include <keywheel/ring_file.hpp>

#include "fence/memcached/rules.hpp"
#include "fence/topology.hpp"
#include "store/publish_rules.hpp"
#include "store/readers.hpp"
#include "store/stores.hpp"

namespace keywheel::detail {
namespace {

Placement from_of(const Placement& ring) {
  const std::optional<Guard>& guard = ring.cluster().guard;
  return guard && guard->from ? Placement(*guard->from) : ring;
}

}  // namespace

bool is_guarded(const ServerState& state) {
  return !state.epoch.empty() && StoredEpoch(state.epoch).fingerprint != has_left;
}

std::optional<KeptRing> kept_ring(Servers& servers, const std::string& server) {
  const std::string text = servers.get(server, ring_key).value_or("");
  const std::size_t end = text.find('\n');
  if (end == std::string::npos) return std::nullopt;
  return KeptRing{text.substr(0, end), text.substr(end + 1)};
}

std::vector<Cluster> guarded_history(RingStore& store) {
  std::vector<Cluster> rings;
  for (const Revision& revision : store.history(RingStore::history_depth)) {
    try {
      if (Cluster ring = parse_cluster(revision.text); ring.guard) rings.push_back(std::move(ring));
    } catch (const Error&) {
      continue;
    }
  }
  return rings;
}

GuardedStore::GuardedStore(RingStore& store)
    : store_(&store),
      name_(store.location()),
      revision_(newest_of(store)),
      ring_(cluster_of(store, revision_)),
      from_(from_of(ring_)) {}

GuardedStore::GuardedStore(const Cluster& ring, std::string name)
    : name_(std::move(name)), ring_(ring), from_(from_of(ring_)) {}

std::vector<std::string> GuardedStore::servers() const {
  std::set<std::string> all;
  for (const Placement* ring : {&from_, &ring_}) {
    for (std::string& server : servers_of(*ring)) all.insert(std::move(server));
  }
  return {all.begin(), all.end()};
}

void GuardedStore::check_guarded(const std::string& next) const {
  if (is_guarded()) return;
  // Switching a store's clients replaces its ring, and the last step needs the old one.
  const std::string current =
      is_plain_file() ? name_ : name_ + '@' + std::to_string(revision_.version);
  const Request copy{Term::migrate, current, next, Term::writers_stopped};
  throw Refusal(ErrorCode::invalid,
                name_ + ": the fleet is not guarded, so moving its keys now could lose writes",
                {{"If every writer goes through keywheel's proxy or client, guard it once, and "
                  "then migrate online",
                  {{Term::guard, name_}, {Term::migrate, name_, next}}},
                 {"With any client: stop the writers and copy; then switch the clients, and finish",
                  {copy, copy + Request{Term::finish}}}});
}

const Guard& GuardedStore::guard() const {
  if (is_guarded()) return *ring_.cluster().guard;
  throw Refusal(ErrorCode::invalid,
                name_ + ": the fleet is not guarded, and this command is only for one that is",
                {{"To see how it stands", {{Term::status, name_, Term::live}}}});
}

bool GuardedStore::has_changed_phase_since(const StoredEpoch& epoch) const {
  if (epoch.fingerprint != ring_.fingerprint()) return true;
  if (store_ == nullptr) return false;
  // After a rollback an epoch may have been published twice. The later ring counts.
  std::map<std::uint64_t, Phase> phases;
  for (const Cluster& ring : guarded_history(*store_)) {
    if (ring.guard->fleet == guard().fleet)
      phases.try_emplace(ring.guard->epoch, ring.guard->phase);
  }
  return std::any_of(phases.lower_bound(epoch.number), phases.upper_bound(guard().epoch),
                     [&](const auto& known) { return known.second != phase(); });
}

Epoch GuardedStore::epoch() const {
  std::ignore = guard();
  return {ring_.cluster(), ring_.fingerprint()};
}

bool GuardedStore::is_plain_file() const {
  return store_ != nullptr && !is_remote(name_) && !has_history(name_);
}

std::unique_ptr<Move> GuardedStore::look(Run& run, const Placement& from,
                                         const Placement& to) const {
  auto move = std::make_unique<Move>(run, from, to, /*online=*/true);
  if (is_guarded()) move->backend.marks = marks_of(phase(), move->is_cache);
  if (move->is_cache && store_ != nullptr) {
    move->backend.confirm_store = [this] {
      if (store_->read() != revision_)
        throw Error(ErrorCode::conflict, name_ + ": someone else has changed it since it was read");
    };
  }
  move->look();
  return move;
}

Request GuardedStore::resume_command() const {
  return is_reverting() ? Request{Term::migrate, name_, Term::revert}
                        : Request{Term::migrate, name_, name_};
}

void GuardedStore::check_readers(const Cluster& cluster) const {
  if (store_ != nullptr) detail::check_readers(*store_, format_cluster(cluster), revision_);
}

void GuardedStore::publish(const Cluster& cluster) {
  const Placement next(cluster);
  std::string text = format_cluster(next.cluster());
  revision_ = {publish_judged(*store_, text, revision_), std::move(text)};
  from_ = from_of(next);
  ring_ = next;
}

void GuardedStore::publish(const Move& move, Cluster cluster, std::optional<Guard> guard) {
  cluster.guard = std::move(guard);
  if (cluster.guard) {
    // First, as a client may raise a server's epoch as soon as the store has it.
    const std::string kept = anywhere(name_) + '\n' + format_cluster(cluster);
    move.run.for_each(move.change.servers(), [&](const std::string& server) {
      try {
        if (!move.sightings().at(server).error) move.connect()->put(server, ring_key, kept);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
        // Any one server's will do, and the store's history serves too.
      }
    });
  }
  publish(cluster);
}

void GuardedStore::enter(const Move& move, Phase phase, Cluster ring, Cluster from) {
  from.guard.reset();
  publish(
      move, std::move(ring),
      Guard{guard().fleet, guard().epoch + 1, phase,
            phase == Phase::stable ? nullptr : std::make_shared<const Cluster>(std::move(from))});
  if (move.backend.is_memcached && phase != Phase::stable) sleep_for(memcached::notice_period);
}

}  // namespace keywheel::detail
