#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include <keywheel/detail/callback_scope.hpp>
#include <keywheel/detail/shard_lock.hpp>
#include <keywheel/detail/shard_table.hpp>
#include <keywheel/error.hpp>

namespace keywheel::detail {

/// Sends each key to its shard's table and holds that shard's lock while an action runs. It never
/// holds two locks, and refuses a thread that is inside a CallbackScope made for it.
template <class Slot, class Rules>
class ShardSet {
 public:
  using Table = ShardTable<Slot, Rules>;
  using View = typename Rules::View;

  /// Where a key is, or would go. Valid while the shard is locked.
  struct Place {
    Slot& add(Slot&& item) const { return table.add(rules, hash, std::move(item)); }

    const Rules& rules;
    Table& table;
    MapHash hash;
    typename Table::Position found;
  };

  ShardSet(std::size_t count, Rules rules)
      : rules_(std::move(rules)),
        mask_(rounded(count) - 1),
        shards_(std::make_unique<Shard[]>(mask_ + 1)) {}

  [[nodiscard]] std::size_t count() const noexcept { return mask_ + 1; }

  /// Returns `action(place)`.
  template <class Action>
  [[gnu::always_inline]] auto at_key(View key, Action action) const {
    CallbackScope::refuse_reentry(this);
    return locked(rules_.hash(key), key, action);
  }

  /// Calls `action(i, place)` for `key_at(i)`, in order. Each key passes through stages, some
  /// keys apart, so that its memory has arrived by the time its shard is locked.
  template <class KeyAt, class Action>
  void at_keys(std::size_t keys, KeyAt key_at, Action action) const {
    CallbackScope::refuse_reentry(this);
    constexpr std::size_t before_hash = 12;
    constexpr std::size_t to_table = 8;
    constexpr std::size_t to_text = 20;
    constexpr std::size_t to_lock = 28;
    std::array<MapHash, 32> hashes{};
    const auto hash_of = [&](std::size_t i) -> MapHash& { return hashes[i % hashes.size()]; };
    for (std::size_t step = 0; step < keys + to_lock; ++step) {
      if constexpr (Rules::text_keys) {
        if (step + before_hash < keys) prefetch_characters(key_at(step + before_hash));
      }
      if (step < keys) {
        hash_of(step) = rules_.hash(key_at(step));
        __builtin_prefetch(&shard_of(hash_of(step)), 1);
      }
      // At the start these differences wrap around, and fail the test.
      if (const std::size_t i = step - to_table; i < keys) {
        shard_of(hash_of(i)).table.prefetch(hash_of(i));
      }
      if constexpr (Rules::text_keys) {
        // A long string is one more cache miss away. Waiting for it costs more than a second lock.
        if (const std::size_t i = step - to_text; i < keys) {
          Shard& shard = shard_of(hash_of(i));
          const std::lock_guard guard(shard.lock);
          shard.table.prefetch_text(hash_of(i));
        }
      }
      if (const std::size_t i = step - to_lock; i < keys) {
        locked(hash_of(i), key_at(i), [&](const Place& place) { action(i, place); });
      }
    }
  }

  /// Calls `action(table)` for one shard after another.
  template <class Action>
  void each_table(Action action) const {
    for (std::size_t i = 0; i < count(); ++i) at_table(i, action);
  }

  void clear() {
    for (std::size_t i = 0; i < count(); ++i) {
      typename Table::Slots removed;
      at_table(i, [&](Table& table) { table.move_into(removed); });
    }
  }

  void reserve(std::size_t entries) {
    // A shard's share varies by about its square root. One shard in 700 passes three times that.
    const std::size_t share = entries / count() + (entries % count() != 0 ? 1 : 0);
    const auto spare = static_cast<std::size_t>(3 * std::sqrt(static_cast<double>(share)));
    const std::size_t wanted = share + std::min(spare, entries - share);
    each_table([&](Table& table) { table.reserve(rules_, wanted); });
  }

 private:
  struct alignas(cache_line) Shard {
    ShardLock lock;
    Table table;  ///< Guarded by `lock`.
  };
  static_assert(sizeof(Shard) == cache_line);

  static std::size_t rounded(std::size_t count) {
    if (count <= MapHash::max_shards) return std::bit_ceil(count);
    throw Error(ErrorCode::limit, "a ShardedMap cannot have " + std::to_string(count) +
                                      " shards: ask for at most " +
                                      std::to_string(MapHash::max_shards));
  }

  [[nodiscard]] Shard& shard_of(MapHash hash) const noexcept { return shards_[hash.shard(mask_)]; }

  template <class Action>
  [[gnu::always_inline]] auto locked(MapHash hash, View key, Action&& action) const {
    Shard& shard = shard_of(hash);
    const std::lock_guard guard(shard.lock);
    return action(Place{rules_, shard.table, hash, shard.table.find(rules_, hash, key)});
  }

  template <class Action>
  void at_table(std::size_t index, Action&& action) const {
    CallbackScope::refuse_reentry(this);
    const std::lock_guard guard(shards_[index].lock);
    action(shards_[index].table);
  }

  Rules rules_;
  std::size_t mask_;
  std::unique_ptr<Shard[]> shards_;
};

}  // namespace keywheel::detail
