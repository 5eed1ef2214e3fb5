#include "store/publish_rules.hpp"

#include <fmt/format.h>

#include <keywheel/ring_file.hpp>

#include "core/addresses.hpp"
#include "core/change.hpp"
#include "store/stores.hpp"

namespace keywheel {
namespace {

using Reason = PublishRefused::Reason;

/// Set during publish_judged(). An argument would be open to every caller of the public interface,
/// and a private entry point would not be reached through a user's store that wraps one of ours.
thread_local bool is_judged = false;

class JudgedScope {
 public:
  JudgedScope() noexcept { is_judged = true; }
  JudgedScope(const JudgedScope&) = delete;
  JudgedScope& operator=(const JudgedScope&) = delete;
  ~JudgedScope() { is_judged = false; }
};

std::optional<Cluster> ring_in(std::string_view text) {
  try {
    return parse_cluster(text);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

Cluster publishable(const Cluster& current, Cluster next) {
  next.guard = current.guard;
  next = normalized(std::move(next));
  if (!current.guard || next == normalized(current)) return next;
  if (current.guard->phase != Phase::stable)
    throw PublishRefused(Reason::migrating, "a migration is under way");
  if (!detail::place_alike(Placement(current), Placement(next))) {
    throw PublishRefused(
        Reason::guarded,
        "the fleet is guarded, and this would change where keys belong without moving them");
  }
  detail::check_home_database(current, next);
  return next;
}

namespace detail {

StoredRing last_good(RingStore& store, const std::optional<Revision>& current,
                     const ProblemHandler& problem) {
  try {
    if (current) return {current->version, followable(store, *current)};
  } catch (const Error& error) {
    if (problem) problem(error);
  }
  for (const Revision& revision : store.history(RingStore::history_depth)) {
    try {
      return {revision.version, followable(store, revision)};
    } catch (const Error&) {
      continue;
    }
  }
  return {};
}

void check_home_database(const Cluster& current, const Cluster& next) {
  if (home_database(next) == home_database(current)) return;
  throw PublishRefused(
      Reason::guard_database,
      fmt::format("databases: the fleet is guarded in database {}, which must stay the lowest",
                  home_database(current)));
}

void check_publish(RingStore& store, std::string_view text,
                   const std::optional<Revision>& expected) {
  if (is_judged) return;
  // Before any refusal, which would be about a ring that is no longer there.
  if (store.read() != expected) {
    throw Error(ErrorCode::conflict,
                store.location() + ": someone else has changed it since it was read");
  }
  const Cluster serving = last_good(store, expected, {}).cluster;
  const std::optional<Cluster> next = ring_in(text);
  try {
    if (next) check_addresses(*next);
    if (!serving.guard) return;
    if (!next || publishable(serving, *next).guard != next->guard) {
      throw PublishRefused(Reason::guarded,
                           "the fleet is guarded, and this is not a ring with the same guard");
    }
  } catch (const PublishRefused& refusal) {
    throw PublishRefused(refusal.reason(), store.location() + ": " + refusal.what());
  } catch (const Error& error) {
    throw error.within(store.location());
  }
}

std::uint64_t publish_judged(RingStore& store, std::string_view text,
                             const std::optional<Revision>& expected) {
  const JudgedScope judged;
  return store.publish(text, expected);
}

}  // namespace detail
}  // namespace keywheel
