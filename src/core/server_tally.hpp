#pragma once

#include <span>
#include <string_view>
#include <vector>

#include <keywheel/plan.hpp>

namespace keywheel::detail {

/// Adds up a plan's ServerMoves. Each list of nodes is one key's copies, the owner first.
class ServerTally {
 public:
  ServerTally(const Cluster& before, const Cluster& after);

  /// Whether two nodes are on one server exactly when they have one name. Then the figures by name
  /// are those by server, and add() need not be called.
  [[nodiscard]] bool follows_names() const noexcept { return follows_names_; }

  void add(std::span<const NodeId> before, std::span<const NodeId> after, double amount);
  /// Appends the key's copies that change server, as Listing::copies has them.
  void list(std::string_view key, std::span<const NodeId> before, std::span<const NodeId> after,
            std::vector<MovedKey>& moved) const;

  /// `plan` is complete but for by_server. `total` is the amount that it covers, and `depth` the
  /// copies that each key has afterwards.
  [[nodiscard]] ServerMoves result(const Plan& plan, double total, std::size_t depth) const;

 private:
  /// Servers are numbered from 0. These give each node's, by NodeId.
  std::vector<std::uint32_t> before_;
  std::vector<std::uint32_t> after_;
  bool follows_names_ = true;
  double moved_ = 0;
  double fetched_ = 0;
};

}  // namespace keywheel::detail
