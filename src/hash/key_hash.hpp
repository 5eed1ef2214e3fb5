#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace keywheel::detail {

/// A hash of keys, in single and batch form. Each is one object, so addresses tell them apart.
struct HashFunction {
  /// The greatest value that it returns: one less than a power of two.
  std::uint64_t last;
  std::uint64_t (*one)(std::string_view key) noexcept;
  /// For at most batch_size keys.
  void (*many)(std::span<const std::string_view> keys, std::uint64_t* hashes) noexcept;
};

/// The HashFunction of a plain function that has no batch kernel.
template <auto Hash>
constexpr HashFunction hash_function(std::uint64_t last = UINT32_MAX) {
  return {last, [](std::string_view key) noexcept -> std::uint64_t { return Hash(key); },
          [](std::span<const std::string_view> keys, std::uint64_t* hashes) noexcept {
            for (std::size_t i = 0; i < keys.size(); ++i) hashes[i] = Hash(keys[i]);
          }};
}

extern const HashFunction xxh3_hash;
/// The first word of the digest.
extern const HashFunction md5_hash;
extern const HashFunction murmur3_hash;
extern const HashFunction fnv1a_mix_hash;

/// A hash function, applied to the tagged part of a key.
class KeyHash {
 public:
  /// `tag` is empty, or the opening byte and the closing one.
  explicit KeyHash(const HashFunction& function, std::string_view tag = {}) noexcept;

  [[nodiscard]] std::uint64_t operator()(std::string_view key) const noexcept {
    if (zero_if_empty_ && key.empty()) return 0;
    return function_->one(tagged_ ? tagged_part(key) : key);
  }
  /// For at most batch_size keys.
  void many(std::span<const std::string_view> keys, std::uint64_t* hashes) const noexcept;

  /// The same but for the empty key, which hashes to 0, or else as any other key does.
  [[nodiscard]] KeyHash with_zero_if_empty(bool zero) const noexcept {
    KeyHash copy = *this;
    copy.zero_if_empty_ = zero;
    return copy;
  }

  [[nodiscard]] const HashFunction& function() const noexcept { return *function_; }
  bool operator==(const KeyHash&) const = default;

 private:
  [[nodiscard]] std::string_view tagged_part(std::string_view key) const noexcept;

  const HashFunction* function_;
  bool tagged_;
  char open_;
  char close_;
  bool zero_if_empty_ = false;
};

}  // namespace keywheel::detail
