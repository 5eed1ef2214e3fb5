#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iterator>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>

#include <keywheel/detail/map_slot.hpp>
#include <keywheel/detail/shard_set.hpp>

namespace keywheel {

/// A hash map that any number of threads may share, split over shards that each have a lock.
///
/// A call on one key is atomic. A call on many locks one shard at a time, so it is no snapshot.
/// Values leave as copies or are lent to a callback, which runs under the lock and must not keep
/// the reference. Calling the map from its own callback throws Error. If a callback, a hash or an
/// allocation throws, the lock is released and no entry is lost. `Hash`, `Equal` and the members
/// of `Key` and `Value` must not call the map.
template <class Key, class Value, class Hash = std::hash<Key>, class Equal = std::equal_to<>>
class ShardedMap {
  using Rules = detail::KeyRules<Key, Hash, Equal>;
  using Slot = detail::MapSlot<Key, Value>;
  using Shards = detail::ShardSet<Slot, Rules>;
  using Place = typename Shards::Place;

 public:
  /// `std::string_view` for string keys, otherwise `const Key&`.
  using KeyView = typename Rules::View;

  static constexpr std::size_t default_shard_count = 256;

  ShardedMap() : ShardedMap(default_shard_count) {}
  /// Rounds `shards` up to a power of two. Throws Error above 65,536.
  explicit ShardedMap(std::size_t shards, Hash hash = {}, Equal equal = {})
      : shards_(shards, Rules(std::move(hash), std::move(equal))) {}
  ShardedMap(const ShardedMap&) = delete;
  ShardedMap& operator=(const ShardedMap&) = delete;
  ~ShardedMap() = default;

  /// Sets the key's value and returns the previous one. A Key is made only if the entry is new.
  template <class KeyLike = Key>
  std::optional<Value> insert(KeyLike&& key, Value value) {
    return shards_.at_key(key, [&](const Place& place) -> std::optional<Value> {
      if (place.found) return std::exchange(place.found.slot->value(), std::move(value));
      place.add({Key(std::forward<KeyLike>(key)), std::move(value)});
      return std::nullopt;
    });
  }

  /// A copy of the key's value.
  [[nodiscard]] std::optional<Value> get(KeyView key) const {
    return shards_.at_key(key, [](const Place& place) -> std::optional<Value> {
      if (place.found) return place.found.slot->value();
      return std::nullopt;
    });
  }

  [[nodiscard]] bool contains(KeyView key) const {
    return shards_.at_key(key, [](const Place& place) { return static_cast<bool>(place.found); });
  }

  /// Calls `read(const Value&)` if the key is there. Returns a std::optional with a copy of the
  /// result, or, if `read` returns nothing, whether it was called.
  template <class Read>
  auto with(KeyView key, Read&& read) const {
    return lend<const Value&>(key, read);
  }

  /// As `with`, but calls `change(Value&)`.
  template <class Change>
  auto update(KeyView key, Change&& change) {
    return lend<Value&>(key, change);
  }

  /// A copy of the key's value, after storing `make()` if it had none. Of threads that race for
  /// one key, only one calls `make`.
  template <class KeyLike = Key, class Make>
  Value get_or_insert(KeyLike&& key, Make&& make) {
    return get_or_insert(std::forward<KeyLike>(key), make,
                         [](Value& value) -> Value& { return value; });
  }

  /// Instead of the value, returns a copy of `use(Value&)`, called under the same lock.
  template <class KeyLike = Key, class Make, class Use>
  auto get_or_insert(KeyLike&& key, Make&& make, Use&& use) {
    return shards_.at_key(key, [&](const Place& place) {
      const detail::CallbackScope scope(&shards_);
      if (place.found) return std::invoke(use, place.found.slot->value());
      Value value = make();
      Slot& slot = place.add({Key(std::forward<KeyLike>(key)), std::move(value)});
      return std::invoke(use, slot.value());
    });
  }

  /// Takes the key out and returns its value.
  std::optional<Value> remove(KeyView key) {
    return shards_.at_key(key, [](const Place& place) {
      std::optional<Value> value;
      if (place.found) {
        value.emplace(std::move(place.found.slot->value()));
        place.table.erase(place.found);
      }
      return value;
    });
  }

  /// `values[i] = get(keys[i])`, with the keys' cache misses overlapped. `keys` is an array, vector
  /// or span of what `get` takes. Stops at the end of the shorter one; returns how many were found.
  template <class Keys>
  std::size_t get_many(const Keys& keys, std::span<std::optional<Value>> values) const {
    std::size_t found = 0;
    shards_.at_keys(
        std::min<std::size_t>(std::size(keys), values.size()),
        [&](std::size_t i) -> decltype(auto) { return keys[i]; },
        [&](std::size_t i, const Place& place) {
          if (!place.found) return values[i].reset();
          values[i] = place.found.slot->value();
          ++found;
        });
    return found;
  }

  /// Inserts the entries in order, moving from them, and returns how many keys were new.
  std::size_t insert_many(std::span<std::pair<Key, Value>> entries) {
    std::size_t added = 0;
    shards_.at_keys(
        entries.size(), [&](std::size_t i) -> const Key& { return entries[i].first; },
        [&](std::size_t i, const Place& place) {
          if (place.found) {
            place.found.slot->value() = std::move(entries[i].second);
          } else {
            place.add({std::move(entries[i].first), std::move(entries[i].second)});
            ++added;
          }
        });
    return added;
  }

  /// Calls `visit(const Key&, const Value&)` for every entry, in no particular order.
  template <class Visit>
  void for_each(Visit&& visit) const {
    shards_.each_table([&](const auto& table) {
      const detail::CallbackScope scope(&shards_);
      table.for_each([&](auto at) { visit(at.slot->key(), std::as_const(at.slot->value())); });
    });
  }

  /// Removes the entries for which `unwanted(const Key&, Value&)` is true, and returns how many.
  template <class Predicate>
  std::size_t erase_if(Predicate&& unwanted) {
    std::size_t erased = 0;
    shards_.each_table([&](auto& table) {
      const detail::CallbackScope scope(&shards_);
      table.for_each([&](auto at) {
        if (!unwanted(at.slot->key(), at.slot->value())) return;
        table.erase(at);
        ++erased;
      });
    });
    return erased;
  }

  /// Takes every shard's lock in turn. Exact only while no other thread writes.
  [[nodiscard]] std::size_t size() const {
    std::size_t total = 0;
    shards_.each_table([&](const auto& table) { total += table.size(); });
    return total;
  }
  [[nodiscard]] bool empty() const { return size() == 0; }

  /// Removes every entry and frees the tables.
  void clear() { shards_.clear(); }
  /// Makes room for about `entries` in all. Throws Error if a shard could not hold its share.
  void reserve(std::size_t entries) { shards_.reserve(entries); }
  [[nodiscard]] std::size_t shard_count() const noexcept { return shards_.count(); }

 private:
  template <class Reference, class Callback>
  auto lend(KeyView key, Callback& callback) const {
    using Result = std::decay_t<std::invoke_result_t<Callback&, Reference>>;
    using Answer = std::conditional_t<std::is_void_v<Result>, bool, std::optional<Result>>;
    return shards_.at_key(key, [&](const Place& place) {
      if (!place.found) return Answer{};
      const detail::CallbackScope scope(&shards_);
      Reference value = place.found.slot->value();
      if constexpr (std::is_void_v<Result>) {
        std::invoke(callback, value);
        return true;
      } else {
        return Answer(std::in_place, std::invoke(callback, value));
      }
    });
  }

  Shards shards_;
};

}  // namespace keywheel
