// Jump hash over a batch. One key's loop is a chain of divisions that ends unpredictably; many keys
// side by side keep the divider busy and share one branch.

#include "hash/kernel.hpp"

#include <array>

#include "index/jump.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "index/jump_kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace keywheel::detail::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Reals = hn::ScalableTag<double>;
constexpr Reals reals;
constexpr hn::RebindToUnsigned<Reals> words;
constexpr std::size_t lanes = hn::MaxLanes(reals);
constexpr std::size_t chains = 4;
constexpr std::size_t group_size = lanes * chains;

template <Jump Kind>
HWY_INLINE void jump_group(const std::uint64_t* hashes, std::uint32_t buckets, std::uint32_t* out) {
  const auto span = hn::Set(reals, 0x1p31);
  const auto one = hn::Set(reals, 1);
  const auto limit = hn::Set(reals, buckets);
  std::array<hn::Vec<decltype(words)>, chains> state;
  // The bucket that each key has reached, and the one that it would jump to, past the end for good.
  std::array<hn::Vec<Reals>, chains> bucket;
  std::array<hn::Vec<Reals>, chains> next;
  for (std::size_t c = 0; c < chains; ++c) {
    state[c] = hn::LoadU(words, hashes + c * lanes);
    bucket[c] = next[c] = hn::Zero(reals);
  }
  for (bool moving = true; moving;) {
    auto least = limit;
    for (std::size_t c = 0; c < chains; ++c) {
      state[c] = state[c] * hn::Set(words, jump_multiplier) + hn::Set(words, 1);
      // Set in the low bits of 2^52, an integer is converted by one subtraction.
      const auto bits = hn::ShiftRight<33>(state[c]) | hn::BitCast(words, hn::Set(reals, 0x1p52));
      const auto draw = hn::BitCast(reals, bits) - hn::Set(reals, 0x1p52 - 1);
      const auto passed = next[c] + one;
      auto target =
          Kind == Jump::paper ? passed * (span / draw) : passed / (draw * hn::Set(reals, 0x1p-31));
      if (Kind == Jump::guava) target = hn::IfThenElse(draw == span, limit, target);
      next[c] = hn::Min(hn::Floor(target), limit);
      bucket[c] = hn::IfThenElse(next[c] < limit, next[c], bucket[c]);
      least = hn::Min(least, next[c]);
    }
    moving = !hn::AllFalse(reals, least < limit);
  }
  const hn::Rebind<std::int32_t, Reals> numbers;
  for (std::size_t c = 0; c < chains; ++c) {
    hn::StoreU(hn::DemoteTo(numbers, bucket[c]), numbers,
               reinterpret_cast<std::int32_t*>(out) + c * lanes);
  }
}

template <Jump Kind>
HWY_INLINE void jump_all(std::span<const std::uint64_t> hashes, std::uint32_t buckets,
                         std::uint32_t* out) {
  std::size_t i = 0;
  if constexpr (lanes > 1 && Kind != Jump::back) {
    for (; i + group_size <= hashes.size(); i += group_size)
      jump_group<Kind>(&hashes[i], buckets, out + i);
  }
  for (; i < hashes.size(); ++i) out[i] = jump<Kind>(hashes[i], buckets);
}

void jump_batch(Jump kind, std::span<const std::uint64_t> hashes, std::uint32_t buckets,
                std::uint32_t* out) {
  if (kind == Jump::paper) jump_all<Jump::paper>(hashes, buckets, out);
  if (kind == Jump::guava) jump_all<Jump::guava>(hashes, buckets, out);
  if (kind == Jump::back) jump_all<Jump::back>(hashes, buckets, out);
}

}  // namespace
}  // namespace keywheel::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keywheel::detail {

void jump_many(Jump kind, std::span<const std::uint64_t> hashes, std::uint32_t buckets,
               std::uint32_t* out) noexcept {
  KEYWHEEL_DISPATCH(jump_batch)(kind, hashes, buckets, out);
}

}  // namespace keywheel::detail
#endif
