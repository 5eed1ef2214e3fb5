#pragma once

#include <cstddef>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

namespace keywheel::detail {

/// The owners of the most recently used keys. It takes memory only as it fills.
class OwnerCache {
 public:
  /// The same bytes are different text in UTF-8 and in UTF-16.
  struct Key {
    std::string_view bytes;
    bool is_utf16 = false;

    bool operator==(const Key&) const = default;
  };

  /// Requires a capacity above 0.
  explicit OwnerCache(std::size_t capacity) : capacity_(capacity) {}
  /// A copy starts empty.
  OwnerCache(const OwnerCache& other) : capacity_(other.capacity_) {}
  OwnerCache& operator=(const OwnerCache&) = delete;
  ~OwnerCache() = default;

  /// Finding a key counts as using it.
  [[nodiscard]] std::optional<std::size_t> find(Key key);
  /// Takes the place of the least recently used key if the cache is full. Requires a new key.
  void insert(Key key, std::size_t owner);

 private:
  struct Entry {
    std::string bytes;
    bool is_utf16;
    std::size_t owner;

    [[nodiscard]] Key key() const noexcept { return {bytes, is_utf16}; }
  };
  struct Hash {
    // Not noexcept, which makes libstdc++ store each key's hash instead of working it out again.
    std::size_t operator()(const Key& key) const;
  };

  std::size_t capacity_;
  /// The most recently used first. The keys of `index_` point into it.
  std::list<Entry> entries_;
  std::unordered_map<Key, std::list<Entry>::iterator, Hash> index_;
};

}  // namespace keywheel::detail
