#include "index/ring_index.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

namespace keywheel::detail {
namespace {

struct Entry {
  std::uint64_t position;
  PackedNode node;
};

/// Stable. Takes linear time where every entry is already near its place.
void insertion_sort(std::vector<Entry>& entries) {
  for (std::size_t i = 1; i < entries.size(); ++i) {
    const Entry entry = entries[i];
    std::size_t at = i;
    for (; at > 0 && entries[at - 1].position > entry.position; --at) entries[at] = entries[at - 1];
    entries[at] = entry;
  }
}

}  // namespace

RingIndex::RingIndex(Points& points, std::uint64_t last)
    : size_(points.positions.size()),
      has_low_(last > UINT32_MAX ? 1 : 0),
      low_bits_(last > UINT32_MAX ? 32 : 0) {
  // Over two points a bucket keeps a ring with three replicas within 16 bytes a point.
  const std::uint64_t buckets = size_ * 7 / 16 + 1;
  bucket_scale_ = (buckets << 32) / ((last >> low_bits_) + 1);
  const auto bucket_at = [&](std::size_t i) {
    return bucket_of(static_cast<std::uint32_t>(points.positions[i] >> low_bits_));
  };

  // A counting sort by bucket, filled from the back, leaves each bucket's start in the directory.
  directory_.resize(buckets);
  for (std::size_t i = 0; i < size_; ++i) ++directory_[bucket_at(i)];
  const std::uint32_t fullest = *std::max_element(directory_.begin(), directory_.end());
  std::partial_sum(directory_.begin(), directory_.end(), directory_.begin());
  std::vector<Entry> sorted(size_);
  for (std::size_t i = size_; i-- > 0;) {
    sorted[--directory_[bucket_at(i)]] = {points.positions[i], points.nodes[i]};
  }
  constexpr std::uint32_t crowded = 64;
  if (fullest < crowded) {
    insertion_sort(sorted);
  } else {
    std::stable_sort(sorted.begin(), sorted.end(),
                     [](const Entry& a, const Entry& b) { return a.position < b.position; });
  }

  points.positions = std::vector<std::uint64_t>();
  high_.resize(size_ + window, std::numeric_limits<std::int32_t>::max());
  low_.resize(has_low_ != 0 ? size_ : 0);
  for (std::size_t i = 0; i < size_; ++i) {
    high_[i] = bias(static_cast<std::uint32_t>(sorted[i].position >> low_bits_));
    if (has_low_ != 0) low_[i] = static_cast<std::uint32_t>(sorted[i].position);
    points.nodes[i] = sorted[i].node;
  }
}

std::size_t RingIndex::search(std::uint64_t position, std::size_t from) const noexcept {
  const std::int32_t* first = high_.data();
  const auto* found =
      std::partition_point(first + from, first + size_, [&](const std::int32_t& high) {
        return this->position(static_cast<std::size_t>(&high - first)) < position;
      });
  return static_cast<std::size_t>(found - first);
}

}  // namespace keywheel::detail
