#pragma once

// Link keywheel::store.

#include <keywheel/router.hpp>
#include <keywheel/store.hpp>

namespace keywheel {

struct FollowOptions {
  /// Where to keep a copy of the last good ring, so that the process can start while the store is
  /// down.
  std::filesystem::path cache_file{};
  /// How `keywheel status` shows this client. By default the host's name and the process id.
  std::string client_name{};
  /// Whether to appear there at all.
  bool registered = true;
  // These two are called one at a time, mostly on background threads. They must not call refresh().
  /// After the router has taken a ring. If it throws Error, that is a problem: the client is not
  /// yet listed on that version, and the next refresh calls it again.
  std::function<void(const Snapshot&)> on_update{};
  /// For an outage or a bad document. The last good ring goes on serving. By default it is written
  /// to standard error. It must not throw.
  ProblemHandler on_problem{};
};

/// Keeps a Router on a store's newest good ring, from a thread of its own, for as long as it
/// lives. A good ring is valid and has a usable node. It never goes back to an older version.
class Follower {
 public:
  /// Returns once the router has a ring, from the store or else from the cache file. Throws Error
  /// if neither has one. The router must outlive this object, and get no updates from elsewhere.
  Follower(Router& router, std::shared_ptr<RingStore> store, FollowOptions options = {});
  Follower(Router& router, const std::string& location, FollowOptions options = {});
  Follower(const Follower&) = delete;
  Follower& operator=(const Follower&) = delete;
  ~Follower();

  /// Reads the store now, rather than wait to be told of a change. Throws Error.
  void refresh();
  /// Why the router may not be on the store's newest document; empty if all is well.
  [[nodiscard]] std::optional<Error> problem() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace keywheel
