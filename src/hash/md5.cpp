#include "hash/md5.hpp"

#include <bit>
#include <utility>

#include "hash/bytes.hpp"

namespace keywheel::detail {
namespace {

#include "hash/md5_rounds.hpp"

struct WordOps {
  static std::uint32_t constant(std::uint32_t value) { return value; }
  template <int Bits>
  static std::uint32_t rotate_left(std::uint32_t word) {
    return std::rotl(word, Bits);
  }
  static std::uint32_t settled(std::uint32_t word) {
    asm("" : "+r"(word));
    return word;
  }
};

using Block = std::array<std::uint32_t, 16>;

[[gnu::always_inline]] inline void compress(Md5Digest& state, const Block& block) {
  md5_compress<WordOps, 1>(state.data(), block.data(), std::make_index_sequence<64>{});
}

/// For a key of 8 to `8 * Pairs - 1` bytes. The block is put together from whole words, without a
/// branch: words read back from bytes that were just stored would hold up the first step.
template <std::size_t Pairs>
std::uint32_t first_word_of_short(std::string_view key) {
  const std::size_t whole = key.size() / 8;
  const std::size_t odd_bits = key.size() % 8 * 8;
  const auto ending = load<std::uint64_t>(key.data() + key.size() - 8);
  const std::uint64_t last = (ending >> 1 >> (63 - odd_bits)) | (std::uint64_t{0x80} << odd_bits);
  Block block{};
  for (std::size_t i = 0; i < Pairs; ++i) {
    const auto inside = load<std::uint64_t>(key.data() + 8 * std::min(i, whole - 1));
    const std::uint64_t pair =
        (inside & -std::uint64_t{i < whole}) | (last & -std::uint64_t{i == whole});
    block[2 * i] = static_cast<std::uint32_t>(pair);
    block[2 * i + 1] = static_cast<std::uint32_t>(pair >> 32);
  }
  block[14] = static_cast<std::uint32_t>(key.size() * 8);
  Md5Digest state = md5_start;
  compress(state, block);
  return state[0];
}

}  // namespace

Md5Digest md5(std::string_view key) noexcept {
  Md5Digest state = md5_start;
  for (std::size_t i = 0; i < md5_block_count(key.size()); ++i) {
    Block block;
    md5_padded_block(key, i, block.data());
    compress(state, block);
  }
  return state;
}

std::uint32_t md5_first_word(std::string_view key) noexcept {
  if (key.size() >= 8 && key.size() < 16) return first_word_of_short<2>(key);
  if (key.size() >= 8 && key.size() < 56) return first_word_of_short<7>(key);
  return md5(key)[0];
}

}  // namespace keywheel::detail
