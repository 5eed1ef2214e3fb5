#pragma once

#include <memory>
#include <type_traits>
#include <utility>

namespace keywheel::detail {

/// Holds a key and its value, and moves without throwing, so a table cannot fail halfway through
/// growing. If moving either of them might throw, they live on the heap and only a pointer moves.
template <class Key, class Value>
class MapSlot {
  using Entry = std::pair<Key, Value>;
  static constexpr bool in_place = std::is_nothrow_move_constructible_v<Entry>;
  using Storage = std::conditional_t<in_place, Entry, std::unique_ptr<Entry>>;

 public:
  MapSlot(Key&& key, Value&& value) : storage_(store(std::move(key), std::move(value))) {}

  [[nodiscard]] const Key& key() noexcept { return entry().first; }
  [[nodiscard]] Value& value() noexcept { return entry().second; }

 private:
  static Storage store(Key&& key, Value&& value) {
    if constexpr (in_place) {
      return Entry(std::move(key), std::move(value));
    } else {
      return std::make_unique<Entry>(std::move(key), std::move(value));
    }
  }
  Entry& entry() noexcept {
    if constexpr (in_place) {
      return storage_;
    } else {
      return *storage_;
    }
  }

  Storage storage_;
};

}  // namespace keywheel::detail
