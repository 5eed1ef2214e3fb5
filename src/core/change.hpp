#pragma once

#include <map>
#include <string>
#include <vector>

#include <keywheel/placement.hpp>

namespace keywheel::detail {

/// Keys that keywheel keeps on the servers for itself begin with this, and never move.
inline constexpr std::string_view reserved_prefix = "__keywheel__:";

/// Where keywheel keeps its own keys: the lowest of the ring's databases, so that rings which share
/// a server are guarded apart.
[[nodiscard]] inline int home_database(const Cluster& ring) noexcept {
  return ring.databases.empty() ? 0 : ring.databases.front();
}

/// The endpoint of each node that can own a key. Nodes that share one are one server.
[[nodiscard]] std::vector<std::string> servers_of(const Placement& placement);

/// Whether every key has the same server under both.
[[nodiscard]] bool place_alike(const Placement& a, const Placement& b);
/// The name of the first node that owns keys on this server; empty if there is none.
[[nodiscard]] std::string node_at(const Placement& ring, const std::string& server);

/// Two rings, seen as data sees them: a key moves when its owner's address differs, whatever the
/// names.
class Change {
 public:
  /// What a key that is found on a server is to that server.
  enum class Role : std::uint8_t { stays, leaves, arrives, stray, reserved };

  /// Throws Error if either ring has no usable node, or keeps more than one replica.
  Change(const Placement& from, const Placement& to);

  [[nodiscard]] const Placement& from() const noexcept { return from_; }
  [[nodiscard]] const Placement& to() const noexcept { return to_; }
  [[nodiscard]] const std::string& source(std::string_view key) const noexcept {
    return from_.node(from_.locate(key)).endpoint();
  }
  [[nodiscard]] const std::string& target(std::string_view key) const noexcept {
    return to_.node(to_.locate(key)).endpoint();
  }
  [[nodiscard]] Role role(const std::string& server, std::string_view key) const noexcept;

  /// Those of both rings, each once, in order.
  [[nodiscard]] std::vector<std::string> servers() const;

  /// By source and then target: about what part of the source's keys goes there. Takes a plan.
  using Flows = std::map<std::string, std::map<std::string, double>>;
  [[nodiscard]] Flows flows() const;
  /// Every server that could lose a key, and every one that could gain one, in order. Each takes a
  /// plan.
  [[nodiscard]] std::vector<std::string> sources() const;
  [[nodiscard]] std::vector<std::string> targets() const;

 private:
  Placement from_;
  Placement to_;
};

}  // namespace keywheel::detail
