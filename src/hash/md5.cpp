#include "hash/md5.hpp"

#include <bit>
#include <utility>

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

[[gnu::always_inline]] inline void add_block(Md5Digest& state, std::string_view key,
                                             std::size_t index) {
  std::array<std::uint32_t, 16> block;
  md5_padded_block(key, index, block.data());
  md5_compress<WordOps, 1>(state.data(), block.data(), std::make_index_sequence<64>{});
}

}  // namespace

Md5Digest md5(std::string_view key) noexcept {
  Md5Digest state = md5_start;
  for (std::size_t i = 0; i < md5_block_count(key.size()); ++i) add_block(state, key, i);
  return state;
}

std::uint32_t md5_first_word(std::string_view key) noexcept {
  if (md5_block_count(key.size()) > 1) return md5(key)[0];
  Md5Digest state = md5_start;
  add_block(state, key, 0);
  return state[0];
}

}  // namespace keywheel::detail
