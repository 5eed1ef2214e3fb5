// XXH3 over a batch of keys. XXH3 runs different code for each class of key length, and on mixed
// keys most of its time goes to mispredicting which. So a group of keys is classed first, by vector
// comparisons. A group of one class, or mostly of 17 to 128 bytes, is hashed across vector lanes.
// What is left is hashed one class at a time. Reads that may wait for memory, of the next group's
// keys and the last group's table entries, are spread through that arithmetic.

#include "hash/kernel.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "hash/bytes.hpp"
#include "hash/xxh3.hpp"
#include "hash/xxh3_look_up.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "hash/xxh3_kernel.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace keywheel::detail::HWY_NAMESPACE {
namespace {

void hash_each(std::span<const std::string_view> keys, std::uint64_t* hashes) {
  for (std::size_t i = 0; i < keys.size(); ++i) hashes[i] = xxh3(keys[i]);
}

HWY_FLATTEN void look_up_each(std::span<const std::string_view> keys, OwnerBytes table,
                              std::uint32_t* out) {
  for (std::size_t i = 0; i < keys.size(); ++i) out[i] = table.at(xxh3(keys[i]));
}

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

void xxh3_batch(std::span<const std::string_view> keys, std::uint64_t* hashes) {
  hash_each(keys, hashes);
}

void look_up_batch(std::span<const std::string_view> keys, OwnerBytes table, std::uint32_t* out) {
  look_up_each(keys, table, out);
}

#else

namespace hn = hwy::HWY_NAMESPACE;
using Words = hn::ScalableTag<std::uint64_t>;
using Vector = hn::Vec<Words>;
constexpr Words words;
constexpr std::size_t lanes = hn::MaxLanes(words);

HWY_INLINE Vector all(std::uint64_t value) { return hn::Set(words, value); }

HWY_INLINE std::uint64_t secret(std::size_t offset) {
  return load<std::uint64_t>(reinterpret_cast<const char*>(XXH3_kSecret) + offset);
}

HWY_INLINE Vector multiply_low_halves(Vector a, Vector b) {
  const hn::Repartition<std::uint32_t, Words> halves;
  return hn::MulEven(hn::BitCast(halves, a), hn::BitCast(halves, b));
}

/// The two halves of the 128-bit product, xored.
HWY_INLINE Vector multiply_fold(Vector a, Vector b) {
  const Vector low_half = all(0xFFFFFFFF);
  const Vector a_high = hn::ShiftRight<32>(a);
  const Vector b_high = hn::ShiftRight<32>(b);
  const Vector low = multiply_low_halves(a, b);
  const Vector first = multiply_low_halves(a_high, b) + hn::ShiftRight<32>(low);
  const Vector second = multiply_low_halves(a, b_high) + (first & low_half);
  const Vector high =
      multiply_low_halves(a_high, b_high) + hn::ShiftRight<32>(first) + hn::ShiftRight<32>(second);
  return high ^ hn::ShiftLeft<32>(second) ^ (low & low_half);
}

HWY_INLINE Vector avalanche(Vector hash) {
  hash = (hash ^ hn::ShiftRight<37>(hash)) * all(0x165667919E3779F9);
  return hash ^ hn::ShiftRight<32>(hash);
}

HWY_INLINE Vector swap_bytes(Vector value) {
  const hn::Repartition<std::uint8_t, Words> bytes;
  alignas(16) static constexpr std::array<std::uint8_t, 16> order{7,  6,  5,  4,  3,  2,  1, 0,
                                                                  15, 14, 13, 12, 11, 10, 9, 8};
  return hn::BitCast(
      words, hn::TableLookupBytes(hn::BitCast(bytes, value), hn::LoadDup128(bytes, order.data())));
}

template <class Tag>
HWY_INLINE hn::Vec<Tag> load_words(Tag tag, const void* from) {
  const hn::Repartition<std::uint8_t, Tag> bytes;
  return hn::BitCast(tag, hn::LoadU(bytes, static_cast<const std::uint8_t*>(from)));
}

/// A string_view is two words, and standard libraries differ on which is the size.
HWY_INLINE bool size_comes_first() {
  static_assert(sizeof(std::string_view) == 16);
  const std::string_view probe("?", 1);
  return load<std::uint64_t>(reinterpret_cast<const char*>(&probe)) == 1;
}

HWY_INLINE Vector sizes_of(const std::string_view* keys) {
  const Vector front = load_words(words, keys);
  const Vector back = load_words(words, keys + lanes / 2);
  return size_comes_first() ? hn::ConcatEven(words, back, front)
                            : hn::ConcatOdd(words, back, front);
}

HWY_INLINE auto longer_than(Vector sizes, std::size_t bytes) {
  const hn::RebindToSigned<Words> numbers;
  return hn::RebindMask(words, hn::BitCast(numbers, sizes) > hn::BitCast(numbers, all(bytes)));
}

constexpr hn::Full128<std::uint64_t> two_words;

/// The 16 bytes that XXH3 multiplies together, `offset` in from one end of a key.
template <bool FromEnd>
struct Piece {
  std::size_t offset;
  HWY_INLINE auto operator()(const std::string_view& key) const {
    return load_words(two_words, key.data() + (FromEnd ? key.size() - 16 - offset : offset));
  }
};

/// The same from the start of a key of at least 16 bytes, or as near as it reaches.
struct PieceOrLast {
  std::size_t offset;
  HWY_INLINE auto operator()(const std::string_view& key) const {
    return load_words(two_words, key.data() + std::min(offset, key.size() - 16));
  }
};

/// A key of 8 to 16 bytes as one piece: its first word and its last.
struct BothEnds {
  HWY_INLINE auto operator()(const std::string_view& key) const {
    const hn::Full64<std::uint64_t> one;
    return hn::Combine(two_words, load_words(one, key.data() + key.size() - 8),
                       load_words(one, key.data()));
  }
};

/// The pieces of keys[0], keys[2] and so on, side by side. Gather instructions are slower.
template <class Tag, class Read>
HWY_INLINE hn::Vec<Tag> every_other(Tag tag, const std::string_view* keys, Read read) {
  if constexpr (hn::MaxLanes(Tag()) == 2) {
    return read(*keys);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, every_other(half, keys + hn::MaxLanes(half), read),
                       every_other(half, keys, read));
  }
}

struct WordPair {
  Vector low;
  Vector high;
};

/// One key's piece a lane, xored with two words.
template <class Read>
HWY_INLINE WordPair read_pieces(const std::string_view* keys, Read read, std::uint64_t low_mask,
                                std::uint64_t high_mask) {
  const Vector even = every_other(words, keys, read);
  const Vector odd = every_other(words, keys + 1, read);
  return {hn::InterleaveLower(words, even, odd) ^ all(low_mask),
          hn::InterleaveUpper(words, even, odd) ^ all(high_mask)};
}

template <class Read>
HWY_INLINE Vector mix_piece(const std::string_view* keys, Read read, std::size_t secret_offset) {
  const WordPair piece = read_pieces(keys, read, secret(secret_offset), secret(secret_offset + 8));
  return multiply_fold(piece.low, piece.high);
}

/// Each round of a key of 17 to 128 bytes takes 16 bytes further in from both ends.
HWY_INLINE Vector mix_round(const std::string_view* keys, std::size_t round) {
  return mix_piece(keys, Piece<false>{16 * round}, 32 * round) +
         mix_piece(keys, Piece<true>{16 * round}, 32 * round + 16);
}

/// Keys of 129 to 240 bytes: eight pieces, then the other whole ones and the last 16 bytes.
HWY_INLINE Vector hash_long_lanes(const std::string_view* keys) {
  const Vector sizes = sizes_of(keys);
  Vector sum = sizes * all(XXH_PRIME64_1);
  for (std::size_t at = 0; at < 128; at += 16) sum += mix_piece(keys, Piece<false>{at}, at);
  sum = avalanche(sum) + mix_piece(keys, Piece<true>{0}, 119);
  for (std::size_t at = 128; at < 240; at += 16) {
    sum +=
        hn::IfThenElseZero(longer_than(sizes, at + 15), mix_piece(keys, PieceOrLast{at}, at - 125));
  }
  return sum;
}

/// One key a lane, all in the class of lengths that ends at `Longest`, up to the last avalanche.
template <std::size_t Longest>
HWY_INLINE Vector hash_lanes(const std::string_view* keys) {
  if constexpr (Longest == 16) {
    const WordPair ends =
        read_pieces(keys, BothEnds{}, secret(24) ^ secret(32), secret(40) ^ secret(48));
    return sizes_of(keys) + swap_bytes(ends.low) + ends.high + multiply_fold(ends.low, ends.high);
  } else if constexpr (Longest == 240) {
    return hash_long_lanes(keys);
  } else {
    Vector sum = sizes_of(keys) * all(XXH_PRIME64_1);
    for (std::size_t round = 0; round < Longest / 32; ++round) sum += mix_round(keys, round);
    return sum;
  }
}

/// One key for each bit of a word.
constexpr std::size_t group_size = 64;
constexpr std::uint64_t whole_group = ~std::uint64_t{0};

/// The work for a group's neighbours.
struct Chores {
  /// The groups whose keys, and whose views, to fetch into the cache.
  const std::string_view* next = nullptr;
  const std::string_view* after_next = nullptr;
  /// The hashes of the group before, and where their entries go: null if nowhere.
  const std::uint64_t* hashes = nullptr;
  std::uint32_t* out = nullptr;
  OwnerBytes table{};

  /// These two do the share of one vector of keys, which have about `Longest` bytes.
  template <std::size_t Longest>
  HWY_INLINE void fetch(std::size_t first) const {
    for (std::size_t i = 0; i < lanes; i += 4) hwy::Prefetch(after_next + first + i);
    for (std::size_t i = 0; i < lanes; i += Longest <= 16 ? 4 : 1) {
      const std::string_view key = next[first + i];
      for (std::size_t at = 0; at < Longest; at += 64)
        hwy::Prefetch(key.data() + std::min(at, key.size()));
    }
  }
  HWY_INLINE void look_up(std::size_t first) const {
    if (out == nullptr) return;
    for (std::size_t i = 0; i < lanes; ++i) {
      std::uint32_t entry = table.at(hashes[first + i]);
      asm("" : "+r"(entry));  // Packing the entries into a vector would only slow it.
      out[first + i] = entry;
    }
  }
};

/// The last step has a loop of its own, since the CPU overlaps short chains better than long ones.
HWY_INLINE void finish(std::uint64_t* sums, const Chores& chores) {
  for (std::size_t i = 0; i < group_size; i += lanes) {
    hn::StoreU(avalanche(hn::LoadU(words, sums + i)), words, sums + i);
    chores.look_up(i);
  }
}

/// A whole group, in the class of lengths that ends at `Longest`.
template <std::size_t Longest>
HWY_NOINLINE void hash_whole(const std::string_view* keys, const Chores& given,
                             std::uint64_t* hashes) {
  const Chores chores = given;
  for (std::size_t i = 0; i < group_size; i += lanes) {
    hn::StoreU(hash_lanes<Longest>(keys + i), words, hashes + i);
    chores.fetch<Longest>(i);
  }
  finish(hashes, chores);
}

/// Hashes the keys whose bits are set in `members`, all of `Shortest` to `Longest` bytes. Each
/// class has a function of its own, since one function for all of them runs out of registers.
/// It fetches the same members of the `next` group.
template <std::size_t Shortest, std::size_t Longest>
HWY_NOINLINE HWY_FLATTEN void hash_members(const std::string_view* keys,
                                           const std::string_view* next, std::uint64_t members,
                                           std::uint64_t* hashes) {
  for (; members != 0; members &= members - 1) {
    const std::size_t i = std::countr_zero(members);
    const std::string_view key = keys[i];
    // Knowing the class, the compiler drops every branch on the length.
    if (key.size() < Shortest || key.size() > Longest) __builtin_unreachable();
    if constexpr (Longest > 16) hwy::Prefetch(next[i].data());
    if constexpr (Longest > 32) hwy::Prefetch(next[i].data() + next[i].size() / 2);
    hashes[i] = xxh3(key);
  }
}

/// Hashes a whole group as if its keys had 17 to `32 * Rounds` bytes, which is right for those that
/// do. Round r reads only keys that reach it, and a stand-in for the others.
template <std::size_t Rounds>
HWY_NOINLINE void hash_medium(const std::string_view* keys, const Chores& given,
                              std::uint64_t* hashes) {
  const Chores chores = given;
  const auto reaches = [](Vector sizes, std::size_t round) HWY_ATTR {
    return longer_than(sizes, std::max<std::size_t>(16, 32 * round));
  };
  const std::string_view stand_in(reinterpret_cast<const char*>(XXH3_kSecret), 128);
  const Vector stand_ins = hn::LoadDup128(words, reinterpret_cast<const std::uint64_t*>(&stand_in));
  HWY_ALIGN std::array<std::byte, Rounds * group_size * sizeof(std::string_view)> storage;
  auto* const readable = reinterpret_cast<std::string_view*>(storage.data());
  for (std::size_t i = 0; i < group_size; i += lanes / 2) {
    const Vector views = load_words(words, keys + i);
    const Vector sizes = size_comes_first() ? hn::DupEven(views) : hn::DupOdd(views);
    for (std::size_t round = 0; round < Rounds; ++round) {
      const Vector chosen = hn::IfThenElse(reaches(sizes, round), views, stand_ins);
      hwy::CopyBytes<sizeof chosen>(&chosen,
                                    &storage[(round * group_size + i) * sizeof(std::string_view)]);
    }
  }
  for (std::size_t i = 0; i < group_size; i += lanes) {
    const Vector sizes = sizes_of(keys + i);
    Vector sum = sizes * all(XXH_PRIME64_1);
    for (std::size_t round = 0; round < Rounds; ++round) {
      sum += hn::IfThenElseZero(reaches(sizes, round),
                                mix_round(readable + round * group_size + i, round));
    }
    hn::StoreU(sum, words, hashes + i);
    chores.fetch<32 * Rounds>(i);
  }
  finish(hashes, chores);
}

/// A whole group, one key at a time.
HWY_NOINLINE void hash_in_order(const std::string_view* keys, const Chores& chores,
                                std::uint64_t* hashes) {
  for (std::size_t i = 0; i < group_size; i += lanes) {
    hash_each({keys + i, lanes}, hashes + i);
    chores.fetch<240>(i);
    chores.look_up(i);
  }
}

class Group {
 public:
  /// Call it well before `hash`, which would otherwise wait for these writes to land.
  HWY_INLINE void measure(const std::string_view* keys) {
    keys_ = keys;
    const hn::Repartition<std::int32_t, Words> halves;
    const hn::Rebind<std::uint8_t, decltype(halves)> narrow;
    for (std::size_t i = 0; i < group_size; i += 2 * lanes) {
      const auto first = hn::BitCast(halves, sizes_of(keys + i));
      const auto second = hn::BitCast(halves, sizes_of(keys + i + lanes));
      const auto under_4_gb = hn::ConcatOdd(halves, second, first) == hn::Zero(halves);
      const auto sizes = hn::IfThenElseZero(under_4_gb, hn::ConcatEven(halves, second, first));
      hn::StoreU(hn::DemoteTo(narrow, sizes), narrow, &sizes_[i]);
    }
  }

  HWY_INLINE void hash(const Chores& chores, std::uint64_t* hashes) {
    hashes_ = hashes;
    left_ = whole_group;
    if (hash_if_all<9, 16>(chores) || hash_if_all<17, 32>(chores) || hash_if_all<33, 64>(chores) ||
        hash_if_all<65, 96>(chores) || hash_if_all<97, 128>(chores) ||
        (lanes >= 8 && hash_if_all<129, 240>(chores)))
      return;
    // Long keys are seldom all in the cache, and the CPU fetches ahead only for reads in order.
    if (std::popcount(between(129, 255)) >= 8) return hash_in_order(keys_, chores, hashes_);
    if (!hash_mixed_medium(chores)) {
      for (std::size_t i = 0; i < group_size; i += lanes) {
        chores.fetch<16>(i);
        chores.look_up(i);
      }
    }
    const bool done = left_ == 0 || hash_class<9, 16>(chores) || hash_class<17, 32>(chores) ||
                      hash_class<33, 64>(chores) || hash_class<4, 8>(chores) ||
                      hash_class<65, 96>(chores) || hash_class<97, 128>(chores);
    if (!done) hash_members<0, SIZE_MAX>(keys_, chores.next, left_, hashes_);
  }

 private:
  template <std::size_t Shortest, std::size_t Longest>
  HWY_INLINE bool hash_if_all(const Chores& chores) const {
    if (between(Shortest, Longest) != whole_group) return false;
    hash_whole<Longest>(keys_, chores, hashes_);
    return true;
  }

  /// Where most keys have 17 to 128 bytes, hashes all of those at once, and returns true.
  HWY_INLINE bool hash_mixed_medium(const Chores& chores) {
    const std::uint64_t members = between(17, 128);
    if (lanes < 8 || std::popcount(members) < 40) return false;
    if (between(65, 128) != 0) {
      hash_medium<4>(keys_, chores, hashes_);
    } else if (between(33, 64) != 0) {
      hash_medium<2>(keys_, chores, hashes_);
    } else {
      hash_medium<1>(keys_, chores, hashes_);
    }
    left_ &= ~members;
    return true;
  }

  /// Hashes the keys of `Shortest` to `Longest` bytes. Returns whether the group is done.
  template <std::size_t Shortest, std::size_t Longest>
  HWY_INLINE bool hash_class(const Chores& chores) {
    const std::uint64_t members = between(Shortest, Longest) & left_;
    if (members != 0) hash_members<Shortest, Longest>(keys_, chores.next, members, hashes_);
    left_ &= ~members;
    return left_ == 0;
  }

  [[nodiscard]] HWY_INLINE std::uint64_t between(std::size_t shortest, std::size_t longest) const {
    const hn::ScalableTag<std::uint8_t> bytes;
    std::uint64_t members = 0;
    for (std::size_t i = 0; i < group_size; i += hn::Lanes(bytes)) {
      const auto sizes = hn::LoadU(bytes, &sizes_[i]);
      const auto clamped = hn::Clamp(sizes, hn::Set(bytes, static_cast<std::uint8_t>(shortest)),
                                     hn::Set(bytes, static_cast<std::uint8_t>(longest)));
      std::uint64_t bits = 0;
      hn::StoreMaskBits(bytes, sizes == clamped, reinterpret_cast<std::uint8_t*>(&bits));
      members |= bits << i;
    }
    return members;
  }

  const std::string_view* keys_;
  std::uint64_t* hashes_;
  /// 0 or 255 for a longer key.
  std::array<std::uint8_t, group_size> sizes_;
  std::uint64_t left_ = whole_group;
};

/// Hashes all whole groups: into `hashes`, or if that is null, to look them up for `out`.
void hash_groups(std::span<const std::string_view> keys, std::uint64_t* hashes, OwnerBytes table,
                 std::uint32_t* out) {
  const std::size_t count = keys.size() / group_size;
  if (count == 0) return;
  const auto group = [&](std::size_t i) { return &keys[std::min(i, count - 1) * group_size]; };
  HWY_ALIGN std::array<std::array<std::uint64_t, group_size>, 2> turns;
  std::array<Group, 2> groups;
  groups[0].measure(group(0));
  Chores chores{.table = table};
  for (std::size_t i = 0; i < count; ++i) {
    chores.next = group(i + 1);
    chores.after_next = group(i + 2);
    if (i + 1 < count) groups[(i + 1) % 2].measure(chores.next);
    groups[i % 2].hash(chores, hashes != nullptr ? hashes + i * group_size : turns[i % 2].data());
    if (hashes != nullptr) continue;
    chores.hashes = turns[i % 2].data();
    chores.out = out + i * group_size;
  }
  for (std::size_t i = 0; i < group_size; i += lanes) chores.look_up(i);
}

void xxh3_batch(std::span<const std::string_view> keys, std::uint64_t* hashes) {
  hash_groups(keys, hashes, {}, nullptr);
  const std::size_t done = keys.size() / group_size * group_size;
  hash_each(keys.subspan(done), hashes + done);
}

void look_up_batch(std::span<const std::string_view> keys, OwnerBytes table, std::uint32_t* out) {
  hash_groups(keys, nullptr, table, out);
  const std::size_t done = keys.size() / group_size * group_size;
  look_up_each(keys.subspan(done), table, out + done);
}

#endif

}  // namespace
}  // namespace keywheel::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keywheel::detail {

void xxh3_many(std::span<const std::string_view> keys, std::uint64_t* hashes) noexcept {
  KEYWHEEL_DISPATCH(xxh3_batch)(keys, hashes);
}

void xxh3_look_up(std::span<const std::string_view> keys, OwnerBytes table,
                  std::uint32_t* out) noexcept {
  KEYWHEEL_DISPATCH(look_up_batch)(keys, table, out);
}

}  // namespace keywheel::detail
#endif
