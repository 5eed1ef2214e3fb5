// MD5 over a batch of keys, one key a vector lane.

#include "hash/kernel.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "hash/md5.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "hash/md5_kernel.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace keywheel::detail::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

void md5_batch(std::span<const std::string_view> keys, Md5Digest* digests) {
  for (std::size_t i = 0; i < keys.size(); ++i) digests[i] = md5(keys[i]);
}

#else

#include "hash/md5_rounds.hpp"

namespace hn = hwy::HWY_NAMESPACE;
using Words = hn::ScalableTag<std::uint32_t>;
using Vector = hn::Vec<Words>;
constexpr Words words;
constexpr std::size_t lanes = hn::MaxLanes(words);
/// Each MD5 step waits for the one before, so it takes several vectors to keep the CPU busy.
constexpr std::size_t chains = lanes == 16 ? 4 : 3;
constexpr std::size_t group_size = lanes * chains;

struct VectorOps {
  static HWY_INLINE Vector constant(std::uint32_t value) { return hn::Set(words, value); }
  template <int Bits>
  static HWY_INLINE Vector rotate_left(Vector word) {
    return hn::RotateRight<32 - Bits>(word);
  }
  static HWY_INLINE Vector settled(Vector word) { return word; }
};

using Block = std::array<std::uint32_t, 16>;

HWY_INLINE void pad_block(std::string_view key, std::size_t index, Block& block) {
#if HWY_TARGET == HWY_AVX3
  // A masked load copies a key of any length without a branch, and reads nothing past its end.
  const hn::ScalableTag<std::uint8_t> bytes;
  const std::size_t offset = index * 64;
  const std::size_t start = std::min(offset, key.size());
  const auto message = hn::FirstN(bytes, std::min<std::size_t>(key.size() - start, 64));
  const auto with_marker =
      hn::FirstN(bytes, std::min<std::size_t>(std::max(key.size() + 1, offset) - offset, 64));
  const auto text =
      hn::MaskedLoad(message, bytes, reinterpret_cast<const std::uint8_t*>(key.data()) + start);
  const auto padding = hn::IfThenElseZero(hn::AndNot(message, with_marker), hn::Set(bytes, 0x80));
  hn::Store(text | padding, bytes, reinterpret_cast<std::uint8_t*>(block.data()));
  if (index + 1 == md5_block_count(key.size())) {
    const std::uint64_t bits = std::uint64_t{key.size()} * 8;
    std::memcpy(&block[14], &bits, sizeof bits);
  }
#else
  md5_padded_block(key, index, block.data());
#endif
}

/// Four words from each of blocks[0], blocks[4] and so on, side by side.
template <class Tag>
HWY_INLINE hn::Vec<Tag> every_fourth(Tag tag, const Block* blocks, std::size_t word) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::Load(tag, &(*blocks)[word]);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, every_fourth(half, blocks + hn::MaxLanes(half), word),
                       every_fourth(half, blocks, word));
  }
}

/// Turns one block a lane into sixteen vectors, one for each word.
HWY_INLINE void transpose(const Block* blocks, Vector* by_word) {
  const hn::Repartition<std::uint64_t, Words> pairs;
  for (std::size_t word = 0; word < 16; word += 4) {
    const Vector a = every_fourth(words, blocks, word);
    const Vector b = every_fourth(words, blocks + 1, word);
    const Vector c = every_fourth(words, blocks + 2, word);
    const Vector d = every_fourth(words, blocks + 3, word);
    const auto ab_low = hn::BitCast(pairs, hn::InterleaveLower(words, a, b));
    const auto ab_high = hn::BitCast(pairs, hn::InterleaveUpper(words, a, b));
    const auto cd_low = hn::BitCast(pairs, hn::InterleaveLower(words, c, d));
    const auto cd_high = hn::BitCast(pairs, hn::InterleaveUpper(words, c, d));
    by_word[word] = hn::BitCast(words, hn::InterleaveLower(pairs, ab_low, cd_low));
    by_word[word + 1] = hn::BitCast(words, hn::InterleaveUpper(pairs, ab_low, cd_low));
    by_word[word + 2] = hn::BitCast(words, hn::InterleaveLower(pairs, ab_high, cd_high));
    by_word[word + 3] = hn::BitCast(words, hn::InterleaveUpper(pairs, ab_high, cd_high));
  }
}

/// Hashes the keys that `order` lists: at most group_size, by rising number of blocks. Meanwhile it
/// fetches those of `next`, since the CPU cannot foresee reads in this order.
void hash_group(const std::string_view* keys, std::span<const std::uint16_t> order,
                std::span<const std::uint16_t> next, Md5Digest* digests) {
  // Idle lanes work on whatever their block last held, and their results are never read.
  HWY_ALIGN std::array<Block, group_size> blocks;
  std::fill(blocks.begin() + static_cast<std::ptrdiff_t>(order.size()), blocks.end(), Block{});
  std::array<Vector, 4 * chains> states;
  for (std::size_t i = 0; i < states.size(); ++i) states[i] = hn::Set(words, md5_start[i % 4]);

  for (std::size_t index = 0, done = 0; done < order.size(); ++index) {
    for (std::size_t i = done; i < order.size(); ++i) pad_block(keys[order[i]], index, blocks[i]);
    for (const std::uint16_t i : next)
      hwy::Prefetch(keys[i].data() + std::min(64 * index, keys[i].size()));
    std::array<Vector, 16 * chains> by_word;
    for (std::size_t c = 0; c < chains; ++c) transpose(&blocks[c * lanes], &by_word[c * 16]);
    md5_compress<VectorOps, chains>(states.data(), by_word.data(), std::make_index_sequence<64>{});

    std::array<Md5Digest, group_size> results;
    for (std::size_t c = 0; c < chains; ++c) {
      hn::StoreInterleaved4(states[4 * c], states[4 * c + 1], states[4 * c + 2], states[4 * c + 3],
                            words, reinterpret_cast<std::uint32_t*>(&results[c * lanes]));
    }
    for (; done < order.size() && md5_block_count(keys[order[done]].size()) == index + 1; ++done) {
      digests[order[done]] = results[done];
    }
  }
}

void md5_batch(std::span<const std::string_view> keys, Md5Digest* digests) {
  // A group takes as long as its longest key, so keys of like length go together. Longer ones than
  // this would keep a few lanes busy and the rest waiting.
  constexpr std::size_t most_blocks = 32;
  std::array<std::uint16_t, batch_size> order;
  std::size_t count = 0;
  std::size_t longest = 0;
  for (const std::string_view key : keys) longest = std::max(longest, key.size());
  for (std::size_t blocks = 1; blocks <= std::min(md5_block_count(longest), most_blocks);
       ++blocks) {
    for (std::size_t i = 0; i < keys.size() && count < keys.size(); ++i) {
      order[count] = static_cast<std::uint16_t>(i);
      count += md5_block_count(keys[i].size()) == blocks ? 1 : 0;
    }
  }
  if (count < keys.size()) {
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (md5_block_count(keys[i].size()) > most_blocks) digests[i] = md5(keys[i]);
    }
  }

  constexpr std::size_t worth_a_group = 4;
  std::span<const std::uint16_t> left(order.data(), count);
  while (left.size() >= worth_a_group) {
    const std::size_t taken = std::min(left.size(), group_size);
    const std::size_t coming = longest < 56 ? 0 : std::min(left.size() - taken, group_size);
    hash_group(keys.data(), left.first(taken), left.subspan(taken, coming), digests);
    left = left.subspan(taken);
  }
  for (const std::uint16_t i : left) digests[i] = md5(keys[i]);
}

#endif

}  // namespace
}  // namespace keywheel::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keywheel::detail {

void md5_many(std::span<const std::string_view> keys, Md5Digest* digests) noexcept {
  KEYWHEEL_DISPATCH(md5_batch)(keys, digests);
}

void md5_first_word_many(std::span<const std::string_view> keys, std::uint64_t* hashes) noexcept {
  std::array<Md5Digest, batch_size> digests;
  md5_many(keys, digests.data());
  for (std::size_t i = 0; i < keys.size(); ++i) hashes[i] = digests[i][0];
}

}  // namespace keywheel::detail
#endif
