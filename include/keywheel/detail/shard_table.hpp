#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include <keywheel/detail/map_hash.hpp>
#include <keywheel/detail/slot_array.hpp>
#include <keywheel/error.hpp>

namespace keywheel::detail {

/// A hash table that decides when its SlotArray is rebuilt, and how large. It fills to 90% and
/// grows by a quarter, to any number of groups, so it stays at least 72% full as it grows. A call
/// that throws leaves the entries as they were. Only `prefetch` is safe without the shard's lock.
template <class Slot, class Rules>
class ShardTable {
 public:
  using Slots = SlotArray<Slot>;
  using Position = typename Slots::Position;

  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// During a rebuild it may load the wrong lines, which does no harm.
  [[gnu::always_inline]] void prefetch(MapHash hash) const noexcept {
    Slots::prefetch_in(address_hint_.load(std::memory_order_relaxed),
                       groups_hint_.load(std::memory_order_relaxed), hash);
  }

  [[nodiscard, gnu::always_inline]] Position find(const Rules& rules, MapHash hash,
                                                  typename Rules::View key) const {
    return slots_.find(hash, [&](Slot& slot) { return rules.equal(slot.key(), key); });
  }

  /// Starts loading the characters of the first text key whose tag matches.
  [[gnu::always_inline]] void prefetch_text(MapHash hash) const noexcept {
    if (const Position at = slots_.find(hash, [](Slot&) { return true; })) {
      prefetch_characters(at.slot->key());
    }
  }

  /// Requires that the key is absent.
  Slot& add(const Rules& rules, MapHash hash, Slot&& item) {
    // Churn leaves stale overflow marks. A rebuild clears them before searches grow long.
    if (size_ == capacity_ || slots_.marks() > mark_limit_) [[unlikely]]
      rebuild(rules, size_ + size_ / 4 + 1);
    ++size_;
    return slots_.place(hash, std::move(item));
  }

  void erase(Position at) noexcept {
    --size_;
    Slots::erase(at);
  }

  template <class Visit>
  void for_each(Visit visit) const {
    slots_.for_each(visit);
  }

  void reserve(const Rules& rules, std::size_t entries) {
    if (entries > capacity_) rebuild(rules, entries);
  }

  /// Hands every entry to `empty`, so that the caller can destroy them after unlocking.
  void move_into(Slots& empty) noexcept {
    size_ = 0;
    adopt(empty);
  }

 private:
  /// 90% of two groups' slots.
  static constexpr std::uint64_t entries_in_two_groups = 27;
  /// Of the eight that a group has. Filling a table without erasing sets fewer.
  static constexpr std::uint32_t new_marks_a_group = 3;
  static constexpr std::size_t max_entries =
      std::min<std::size_t>(std::numeric_limits<std::uint32_t>::max(),
                            std::numeric_limits<std::size_t>::max() / 4 / (sizeof(Slot) + 1));

  [[gnu::noinline]] void rebuild(const Rules& rules, std::size_t entries) {
    if (entries > max_entries) {
      throw Error(ErrorCode::limit, "a ShardedMap shard holds at most " +
                                        std::to_string(max_entries) + " entries, not " +
                                        std::to_string(entries) + ": use more shards");
    }
    Slots fresh(static_cast<std::uint32_t>(
        (std::uint64_t{entries} * 2 + entries_in_two_groups - 1) / entries_in_two_groups));
    if constexpr (Rules::hash_may_throw) {
      // No entry moves until every hash is known.
      std::vector<MapHash> hashes;
      hashes.reserve(size_);
      for_each([&](Position at) { hashes.push_back(rules.hash(at.slot->key())); });
      auto hash = hashes.begin();
      for_each([&](Position at) { fresh.place(*hash++, std::move(*at.slot)); });
    } else {
      for_each([&](Position at) { fresh.place(rules.hash(at.slot->key()), std::move(*at.slot)); });
    }
    adopt(fresh);
  }

  void adopt(Slots& slots) noexcept {
    slots_.swap(slots);
    capacity_ = static_cast<std::size_t>(slots_.group_count() * entries_in_two_groups / 2);
    mark_limit_ = slots_.marks() + new_marks_a_group * slots_.group_count();
    address_hint_.store(slots_.address(), std::memory_order_relaxed);
    groups_hint_.store(slots_.group_count(), std::memory_order_relaxed);
  }

  Slots slots_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
  std::atomic<std::uintptr_t> address_hint_{0};
  std::atomic<std::uint32_t> groups_hint_{0};
  std::uint32_t mark_limit_ = 0;
};

}  // namespace keywheel::detail
