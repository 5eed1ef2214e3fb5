#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace keywheel {

/// JavaScript hashwheel's defaults.
inline constexpr std::uint32_t hash_wheel_range = 100'003;
inline constexpr std::uint32_t hash_wheel_weight = 40;

/// Where a HashWheel puts the points of a node that brings none.
enum class Distribution : std::uint8_t {
  /// On free positions, drawn from the seed when the node is added.
  random,
  /// Evenly, among the nodes that were added since the last lookup or call of `points`. Each such
  /// batch ignores the earlier ones and may cover them, so add all nodes before the first lookup.
  uniform,
};

namespace detail {

/// The part of HashWheel that does not depend on the node type. It knows entries by their position.
class HashWheelCore {
 public:
  struct Settings {
    std::uint32_t range;
    std::uint32_t weight;
    Distribution distribution;
    std::size_t cache;
    std::array<std::uint8_t, 32> seed;
  };

  explicit HashWheelCore(const Settings& settings);
  HashWheelCore(const HashWheelCore& other);
  HashWheelCore(HashWheelCore&& other) noexcept;
  HashWheelCore& operator=(const HashWheelCore& other);
  HashWheelCore& operator=(HashWheelCore&& other) noexcept;
  ~HashWheelCore();

  void add(std::uint32_t weight, std::span<const std::uint32_t> points);
  /// Moves the last entry into the gap.
  void remove(std::size_t entry) noexcept;

  /// The entries that have no points yet, in order.
  [[nodiscard]] std::vector<std::size_t> waiting() const;
  /// Gives those entries their points, and builds the index. Requires an entry.
  void settle();
  [[nodiscard]] bool is_settled() const noexcept { return settled_; }

  // These require is_settled().
  [[nodiscard]] std::size_t owner(std::string_view key);
  [[nodiscard]] std::size_t owner(std::u16string_view key);
  /// Offers the owners of the points from the hash's on, each once, until `take` returns false.
  void walk(std::uint32_t key_hash, const std::function<bool(std::size_t)>& take) const;
  [[nodiscard]] std::span<const std::uint32_t> points(std::size_t entry) const noexcept;

  [[nodiscard]] std::size_t point_count() const noexcept;
  [[nodiscard]] static std::uint32_t hash(std::string_view key) noexcept;
  [[nodiscard]] static std::uint32_t hash(std::u16string_view key) noexcept;

 private:
  struct State;
  std::unique_ptr<State> state_;
  bool settled_ = false;
};

}  // namespace detail

/// A ring that is edited in place, with the calls and the answers of JavaScript hashwheel. A node
/// is any movable type that has `==`. Keys are UTF-8 or UTF-16, and the same text has the same
/// owner in both.
///
/// Threads: as with a standard container, any number may call const members, or one may call the
/// others. Lookups are not const: the first after an edit hands out points and builds the index,
/// and all of them update the cache. To share a ring without a lock, use a Placement.
///
/// Pointers and spans that it returns are valid until the next edit. A wheel that was moved from
/// may only be assigned to or destroyed.
template <class T>
class HashWheel {
 public:
  struct Options {
    /// A key's position is its hash modulo this. A prime is best.
    std::uint32_t range = hash_wheel_range;
    /// Points for each node.
    std::uint32_t weight = hash_wheel_weight;
    Distribution distribution = Distribution::random;
    /// Added at once, in order.
    std::vector<T> nodes{};
    /// Rearranges a uniform batch just before it gets its points. Sort it, and the order in which
    /// the nodes were added no longer matters. It must not call the wheel.
    std::function<void(std::span<T>)> order_nodes{};
    /// How many of the most recently used keys `get` remembers; every edit forgets them. It pays
    /// only for long keys that nearly always repeat.
    std::size_t cache = 0;
    /// The same seed and edits give the same random ring, in every process on every platform.
    std::array<std::uint8_t, 32> seed{};
  };

  HashWheel() : HashWheel(Options{}) {}
  /// Throws Error if the range or the weight is 0, or if `add` refuses one of the nodes.
  explicit HashWheel(Options options)
      : core_({options.range, options.weight, options.distribution, options.cache, options.seed}),
        order_nodes_(std::move(options.order_nodes)) {
    for (T& node : options.nodes) add(std::move(node));
  }

  /// Adds an entry for the node, even if it has one. The entry gets `points` (from 0 to the range)
  /// if there are any; or else `weight` random points, where 0 means Options::weight; a uniform
  /// ring ignores `weight`. Throws Error, changing nothing, if there is no room for them.
  HashWheel& add(T node, std::uint32_t weight = 0, const std::vector<std::uint32_t>& points = {}) {
    nodes_.push_back(std::move(node));
    try {
      core_.add(weight, points);
    } catch (...) {
      nodes_.pop_back();
      throw;
    }
    return *this;
  }

  /// Removes each of the node's entries, if it has any, by moving the last entry into the gap.
  HashWheel& remove(const T& node) {
    // `node` may be one of the entries, so all are compared before any is moved.
    std::vector<bool> leaving(nodes_.size());
    for (std::size_t i = 0; i < nodes_.size(); ++i) leaving[i] = nodes_[i] == node;
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      while (i < nodes_.size() && leaving[i]) {
        const std::size_t last = nodes_.size() - 1;
        if (i != last) nodes_[i] = std::move(nodes_[last]);
        leaving[i] = leaving[last];
        nodes_.pop_back();
        core_.remove(i);
      }
    }
    return *this;
  }

  /// The key's owner, or null if the ring is empty. Of equal points, the last entry's wins.
  [[nodiscard]] const T* get(std::string_view key) { return owner(key); }
  [[nodiscard]] const T* get(std::u16string_view key) { return owner(key); }

  /// The owner, then the distinct nodes that follow it round the ring: `count` in all, or fewer if
  /// they run out.
  [[nodiscard]] std::vector<const T*> get_many(std::string_view key, std::size_t count) {
    return following(hash(key), count);
  }
  [[nodiscard]] std::vector<const T*> get_many(std::u16string_view key, std::size_t count) {
    return following(hash(key), count);
  }

  /// The points of the node's first entry, in the order it got them; none if it has no entry.
  [[nodiscard]] std::span<const std::uint32_t> points(const T& node) {
    if (!settle()) return {};
    const auto found = std::find(nodes_.begin(), nodes_.end(), node);
    if (found == nodes_.end()) return {};
    return core_.points(static_cast<std::size_t>(found - nodes_.begin()));
  }

  /// One for each entry. Options::order_nodes rearranges them at the next lookup.
  [[nodiscard]] std::span<const T> nodes() const noexcept { return nodes_; }
  [[nodiscard]] std::size_t node_count() const noexcept { return nodes_.size(); }
  /// Over all entries, with those that lose a tie or are yet to be handed out. JavaScript
  /// hashwheel calls it `keyCount`.
  [[nodiscard]] std::size_t point_count() const noexcept { return core_.point_count(); }

  /// Each byte that is not part of well-formed UTF-8 counts as U+FFFD.
  [[nodiscard]] static std::uint32_t hash(std::string_view key) noexcept {
    return detail::HashWheelCore::hash(key);
  }
  /// Lone surrogates are hashed as they are.
  [[nodiscard]] static std::uint32_t hash(std::u16string_view key) noexcept {
    return detail::HashWheelCore::hash(key);
  }

 private:
  template <class Key>
  const T* owner(Key key) {
    return settle() ? std::addressof(nodes_[core_.owner(key)]) : nullptr;
  }

  std::vector<const T*> following(std::uint32_t key_hash, std::size_t count) {
    std::vector<const T*> found;
    if (!settle() || count == 0) return found;
    found.reserve(std::min(count, nodes_.size()));
    core_.walk(key_hash, [&](std::size_t entry) {
      const T& node = nodes_[entry];
      if (std::none_of(found.begin(), found.end(), [&](const T* each) { return *each == node; })) {
        found.push_back(std::addressof(node));
      }
      return found.size() < count;
    });
    return found;
  }

  /// Makes the ring ready for lookups. False if it is empty.
  bool settle() {
    if (core_.is_settled()) return true;
    if (nodes_.empty()) return false;
    if (order_nodes_) order_waiting_nodes();
    core_.settle();
    return true;
  }

  void order_waiting_nodes() {
    const std::vector<std::size_t> entries = core_.waiting();
    if (entries.empty()) return;
    std::vector<T> batch;
    batch.reserve(entries.size());
    for (const std::size_t entry : entries) batch.push_back(std::move(nodes_[entry]));
    const auto put_back = [&] {
      for (std::size_t i = 0; i < entries.size(); ++i) nodes_[entries[i]] = std::move(batch[i]);
    };
    try {
      order_nodes_(batch);
    } catch (...) {
      put_back();
      throw;
    }
    put_back();
  }

  detail::HashWheelCore core_;
  std::function<void(std::span<T>)> order_nodes_;
  std::vector<T> nodes_;
};

}  // namespace keywheel
