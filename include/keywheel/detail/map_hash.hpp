#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace keywheel::detail {

/// Differs from call to call and from process to process.
[[nodiscard]] std::uint64_t random_map_seed();

/// Seeded XXH3.
[[nodiscard]] std::uint64_t hash_text(std::string_view text, std::uint64_t seed) noexcept;

/// SplitMix64's finalizer. Each bit of the result depends on all of `word`, which an identity
/// std::hash does not give.
[[nodiscard]] constexpr std::uint64_t hash_word(std::uint64_t word, std::uint64_t seed) noexcept {
  word ^= seed;
  word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
  word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
  return word ^ (word >> 31);
}

/// A key's hash, cut into fields that share no bit.
struct MapHash {
  static constexpr std::size_t max_shards = std::size_t{1} << 16;

  /// Never 0, which marks a free slot.
  [[nodiscard]] std::uint8_t tag() const noexcept {
    const auto byte = static_cast<std::uint8_t>(bits);
    return byte == 0 ? std::uint8_t{1} : byte;
  }
  [[nodiscard]] unsigned lane(unsigned lanes) const noexcept {
    return (static_cast<unsigned>(bits >> 8 & 0xff) * lanes) >> 8;
  }
  [[nodiscard]] std::size_t shard(std::size_t mask) const noexcept {
    return static_cast<std::size_t>(bits >> 16) & mask;
  }
  [[nodiscard]] std::size_t group(std::uint32_t groups) const noexcept {
    return static_cast<std::size_t>(((bits >> 32) * groups) >> 32);
  }

  std::uint64_t bits;
};

template <class Key>
inline constexpr bool is_text =
    std::is_same_v<Key, std::string> || std::is_same_v<Key, std::string_view>;

/// How one map hashes and compares its keys.
template <class Key, class Hash, class Equal>
class KeyRules {
  static constexpr bool own_text_hash = is_text<Key> && std::is_same_v<Hash, std::hash<Key>>;
  static constexpr bool by_view =
      std::is_same_v<Key, std::string> &&
      (own_text_hash || std::is_invocable_v<const Hash&, std::string_view>) &&
      std::is_invocable_v<const Equal&, const Key&, std::string_view>;

 public:
  using View = std::conditional_t<by_view, std::string_view, const Key&>;
  static constexpr bool text_keys = is_text<Key>;
  static constexpr bool hash_may_throw =
      !own_text_hash && !std::is_nothrow_invocable_v<const Hash&, View>;

  KeyRules(Hash hash, Equal equal) : hash_(std::move(hash)), equal_(std::move(equal)) {}

  [[nodiscard]] MapHash hash(View key) const {
    if constexpr (own_text_hash) {
      return {hash_text(key, seed_)};
    } else {
      return {hash_word(hash_(key), seed_)};
    }
  }
  [[nodiscard]] bool equal(const Key& stored, View key) const { return equal_(stored, key); }

 private:
  std::uint64_t seed_ = random_map_seed();
  [[no_unique_address]] Hash hash_;
  [[no_unique_address]] Equal equal_;
};

}  // namespace keywheel::detail
