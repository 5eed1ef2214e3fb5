#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace keywheel::detail {

/// An MD5 digest as four little-endian words.
using Md5Digest = std::array<std::uint32_t, 4>;

[[nodiscard]] Md5Digest md5(std::string_view key) noexcept;
/// The digest's first word alone, which takes three steps fewer.
[[nodiscard]] std::uint32_t md5_first_word(std::string_view key) noexcept;
/// `digests[i] = md5(keys[i])`, across vector lanes, for at most batch_size keys.
void md5_many(std::span<const std::string_view> keys, Md5Digest* digests) noexcept;
/// `hashes[i] = md5_first_word(keys[i])`, likewise.
void md5_first_word_many(std::span<const std::string_view> keys, std::uint64_t* hashes) noexcept;

inline constexpr Md5Digest md5_start{0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476};

/// floor(2^32 * |sin(i + 1)|)
inline constexpr std::array<std::uint32_t, 64> md5_sines{
    0xD76AA478, 0xE8C7B756, 0x242070DB, 0xC1BDCEEE, 0xF57C0FAF, 0x4787C62A, 0xA8304613, 0xFD469501,
    0x698098D8, 0x8B44F7AF, 0xFFFF5BB1, 0x895CD7BE, 0x6B901122, 0xFD987193, 0xA679438E, 0x49B40821,
    0xF61E2562, 0xC040B340, 0x265E5A51, 0xE9B6C7AA, 0xD62F105D, 0x02441453, 0xD8A1E681, 0xE7D3FBC8,
    0x21E1CDE6, 0xC33707D6, 0xF4D50D87, 0x455A14ED, 0xA9E3E905, 0xFCEFA3F8, 0x676F02D9, 0x8D2A4C8A,
    0xFFFA3942, 0x8771F681, 0x6D9D6122, 0xFDE5380C, 0xA4BEEA44, 0x4BDECFA9, 0xF6BB4B60, 0xBEBFBC70,
    0x289B7EC6, 0xEAA127FA, 0xD4EF3085, 0x04881D05, 0xD9D4D039, 0xE6DB99E5, 0x1FA27CF8, 0xC4AC5665,
    0xF4292244, 0x432AFF97, 0xAB9423A7, 0xFC93A039, 0x655B59C3, 0x8F0CCC92, 0xFFEFF47D, 0x85845DD1,
    0x6FA87E4F, 0xFE2CE6E0, 0xA3014314, 0x4E0811A1, 0xF7537E82, 0xBD3AF235, 0x2AD7D2BB, 0xEB86D391};

/// The 64-byte blocks that a message takes once padded.
[[nodiscard]] constexpr std::size_t md5_block_count(std::size_t bytes) noexcept {
  return (bytes + 8) / 64 + 1;
}

/// Writes the 64 bytes of block `index` of the padded message.
inline void md5_padded_block(std::string_view key, std::size_t index, void* block) noexcept {
  auto* bytes = static_cast<unsigned char*>(block);
  const std::size_t offset = index * 64;
  std::memset(bytes, 0, 64);
  if (offset <= key.size()) {
    const std::size_t left = key.size() - offset;
    std::copy_n(key.data() + offset, std::min<std::size_t>(left, 64), static_cast<char*>(block));
    if (left < 64) bytes[left] = 0x80;
  }
  if (index + 1 == md5_block_count(key.size())) {
    const std::uint64_t bits = std::uint64_t{key.size()} * 8;
    std::memcpy(bytes + 56, &bits, sizeof bits);
  }
}

}  // namespace keywheel::detail
