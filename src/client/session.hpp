#pragma once

#include "client/operation.hpp"
#include "client/topology.hpp"

namespace keywheel::detail {

/// Where a Session gets the ring from.
class TopologySource {
 public:
  [[nodiscard]] virtual std::shared_ptr<const Topology> current() const = 0;
  /// A server has a newer epoch than current(). Throws Error.
  virtual void refresh() = 0;

 protected:
  ~TopologySource() = default;
};

/// The client's side of the migration protocol. It knows nothing of sockets or stores.
class Session {
 public:
  Session(TopologySource& source, Links& links, int database)
      : source_(source), links_(links), database_(database) {}

  /// Settles every operation. Those on one key take effect in order.
  void run(std::span<Operation> operations);

 private:
  using Pending = std::vector<Operation*>;

  /// Both return false if the topology is out of date.
  bool pull_moving_keys(const Topology& topology, const Pending& pending);
  bool exchange(const Topology& topology, const Pending& pending);
  void pull(const Topology& topology, const std::string& source, const std::string& target,
            const Pending& operations);
  /// Returns why it could not, or nothing.
  std::optional<std::string> catch_up(const Topology& stale);

  TopologySource& source_;
  Links& links_;
  int database_;
  /// Links to servers that have left are dropped when this changes.
  std::string last_epoch_;
};

/// Whether all of `keys` have one hash, and so one owner on every ring with this hash tag.
[[nodiscard]] bool share_a_hash(const Placement& ring, Words keys) noexcept;

}  // namespace keywheel::detail
