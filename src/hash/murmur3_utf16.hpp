#pragma once

#include <cstdint>
#include <string_view>

#include "hash/key_hash.hpp"

// JavaScript hashwheel's hash: MurmurHash3 x86_32 over UTF-16 code units, two to a block, finished
// with the count of units where the original has the count of bytes.
namespace keywheel::detail {

/// Lone surrogates are hashed as they are.
[[nodiscard]] std::uint32_t murmur3_utf16(std::u16string_view units) noexcept;
/// Of the text's UTF-16 form. Each byte that is not part of well-formed UTF-8 counts as U+FFFD.
[[nodiscard]] std::uint32_t murmur3_utf16_of_utf8(std::string_view text) noexcept;

extern const HashFunction murmur3_utf16_hash;

}  // namespace keywheel::detail
