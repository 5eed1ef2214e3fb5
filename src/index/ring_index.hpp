#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

#include "index/roster.hpp"

namespace keywheel::detail {

/// Points and their nodes, in any order. Of equal points, the one added first comes first.
struct Points {
  std::vector<std::uint64_t> positions;
  std::vector<PackedNode> nodes;

  void reserve(std::size_t count) {
    positions.reserve(count);
    nodes.reserve(count);
  }
  void add(std::uint64_t position, PackedNode node) {
    positions.push_back(position);
    nodes.push_back(node);
  }
};

/// Sorted points, searched in constant time: a directory on the top bits leads to within a few
/// points of the answer, and one eight-wide comparison finds it. Points that are not evenly spread
/// fall back on a binary search.
class RingIndex {
 public:
  /// Positions run from 0 to `last`. Sorts `points.nodes` to match the index. Requires a point.
  RingIndex(Points& points, std::uint64_t last);

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::uint64_t position(std::size_t point) const noexcept {
    const std::uint64_t high = unbias(high_[point]);
    return low_.empty() ? high : high << 32 | low_[point];
  }

  /// The first point at or after `position`, or 0 if there is none. Requires `position <= last`.
  [[nodiscard]] std::size_t find(std::uint64_t position) const noexcept {
    const auto high = static_cast<std::uint32_t>(position >> low_bits_);
    std::size_t point = directory_[bucket_of(high)];
    point += count_below(&high_[point], bias(high));
    // Still short of it, or level with it on the high half only?
    if (high_[point] < std::int64_t{bias(high)} + has_low_) [[unlikely]] {
      point = search(position, point);
    }
    return point == size_ ? 0 : point;
  }

  [[nodiscard]] std::size_t memory_bytes() const noexcept {
    return (high_.capacity() + low_.capacity() + directory_.capacity()) * sizeof(std::uint32_t);
  }

 private:
  static constexpr std::size_t window = 8;

  // Baseline x86-64 compares only signed lanes.
  static std::int32_t bias(std::uint32_t value) noexcept {
    return static_cast<std::int32_t>(value ^ 0x80000000U);
  }
  static std::uint32_t unbias(std::int32_t value) noexcept {
    return static_cast<std::uint32_t>(value) ^ 0x80000000U;
  }

  /// Of `window` values. This is inlined into every lookup, so it keeps to baseline instructions.
  static std::size_t count_below(const std::int32_t* values, std::int32_t bound) noexcept {
    using Four [[gnu::vector_size(16)]] = std::int32_t;
    Four first;
    Four second;
    std::memcpy(&first, values, sizeof first);
    std::memcpy(&second, values + 4, sizeof second);
    Four sum = (first < bound) + (second < bound);
    sum += __builtin_shufflevector(sum, sum, 2, 3, 0, 1);
    sum += __builtin_shufflevector(sum, sum, 1, 0, 3, 2);
    return static_cast<std::uint32_t>(-sum[0]);
  }

  [[nodiscard]] std::size_t bucket_of(std::uint32_t high) const noexcept {
    return (high * bucket_scale_) >> 32;
  }
  [[nodiscard]] std::size_t search(std::uint64_t position, std::size_t from) const noexcept;

  std::size_t size_;
  std::int64_t has_low_;
  unsigned low_bits_;
  std::uint64_t bucket_scale_ = 0;
  /// The top 32 bits of each position, biased, then padding for the last window.
  std::vector<std::int32_t> high_;
  /// The rest, where positions have 64 bits.
  std::vector<std::uint32_t> low_;
  /// The first point of each bucket.
  std::vector<std::uint32_t> directory_;
};

}  // namespace keywheel::detail
