#include <keywheel/bounded_loads.hpp>

#include <atomic>
#include <mutex>
#include <unordered_map>

#include <keywheel/detail/published.hpp>

#include "live/load_caps.hpp"

namespace keywheel {
namespace detail {

/// Alone on its cache line.
struct alignas(64) LoadCounter {
  std::atomic<std::uint64_t> leases{0};
};

/// What a lease points to. Versions of one node share a counter.
struct LoadedNode {
  std::shared_ptr<LoadCounter> counter;
  LoadCounter* total;
  Node node;
};

/// A lease is counted in the total before it is on a node, and leaves the node before the total. So
/// the nodes never hold more than the total says, and the caps always add up to room for one more.
class LoadState {
 public:
  explicit LoadState(double factor) : factor_(factor) {}

  const LoadedNode* acquire(std::string_view key) {
    const Table& table = *table_.cached();
    NodeId id = table.caps.placement().locate(key);
    if (id == no_node) return nullptr;
    std::uint64_t total = ++total_.leases;
    // Other threads can fill a node between the look and the claim, or all of them; then look
    // again.
    while (id == no_node || !table.claim(id, total)) {
      if (id == no_node) total = total_.leases;
      id = table.caps.first_with_room(key, total, [&](NodeId node) { return table.load(node); });
    }
    return table.nodes[id].get();
  }

  void update(const Placement& placement) {
    auto table = std::make_shared<Table>(Table{LoadCaps(placement, factor_)});
    const std::lock_guard lock(mutex_);
    std::unordered_map<std::string_view, std::shared_ptr<const LoadedNode>> newest;
    for (const auto& known : known_) newest[known->node.name] = known;
    for (const Node& node : placement.cluster().nodes) {
      std::shared_ptr<const LoadedNode> entry = newest[node.name];
      if (!entry || entry->node != node) {
        entry = std::make_shared<const LoadedNode>(
            LoadedNode{entry ? entry->counter : std::make_shared<LoadCounter>(), &total_, node});
        known_.push_back(entry);
      }
      table->loads.push_back(entry->counter.get());
      table->nodes.push_back(std::move(entry));
    }
    newest.clear();
    table_.publish(table);
    forget_unused();
  }

  [[nodiscard]] std::uint64_t load(std::string_view name) const {
    const std::lock_guard lock(mutex_);
    for (const auto& known : known_) {
      if (known->node.name == name) return known->counter->leases;
    }
    return 0;
  }
  [[nodiscard]] std::uint64_t total_load() const noexcept { return total_.leases; }

 private:
  struct Table {
    LoadCaps caps;
    /// Both by NodeId.
    std::vector<LoadCounter*> loads{};
    std::vector<std::shared_ptr<const LoadedNode>> nodes{};

    [[nodiscard]] std::uint64_t load(NodeId id) const noexcept {
      return loads[id]->leases.load(std::memory_order_relaxed);
    }
    /// Adds one to the node's load, if it has room.
    [[nodiscard]] bool claim(NodeId id, std::uint64_t total) const noexcept {
      for (std::uint64_t seen = load(id); caps.has_room(id, seen, total);) {
        if (loads[id]->leases.compare_exchange_weak(seen, seen + 1)) return true;
      }
      return false;
    }
  };

  /// An entry that no table holds can get no new lease, so it may go once its node has none.
  void forget_unused() {
    std::erase_if(known_, [](const auto& known) {
      if (known.use_count() > 1) return false;
      // use_count() is a relaxed read. Making and dropping a copy orders what follows after it.
      std::shared_ptr<const LoadedNode>{known}.reset();
      return known->counter->leases == 0;
    });
  }

  double factor_;
  LoadCounter total_;
  Published<Table> table_;
  /// Guards `known_`: every entry that a table or a lease may point to, the oldest first.
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<const LoadedNode>> known_;
};

}  // namespace detail

const Node& Lease::node() const noexcept { return held_->node; }

void Lease::give_back(const detail::LoadedNode& held) noexcept {
  // `held` may be freed as soon as its count falls.
  detail::LoadCounter& total = *held.total;
  --held.counter->leases;
  --total.leases;
}

BoundedLoads::BoundedLoads(const Placement& placement, double factor)
    : state_(std::make_unique<detail::LoadState>(factor)) {
  update(placement);
}
BoundedLoads::~BoundedLoads() = default;

Lease BoundedLoads::acquire(std::string_view key) { return Lease(state_->acquire(key)); }
void BoundedLoads::update(const Placement& placement) { state_->update(placement); }
std::uint64_t BoundedLoads::load(std::string_view name) const { return state_->load(name); }
std::uint64_t BoundedLoads::total_load() const noexcept { return state_->total_load(); }

}  // namespace keywheel
