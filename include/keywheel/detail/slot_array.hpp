#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <string_view>
#include <utility>

#include <keywheel/detail/map_hash.hpp>
#include <keywheel/detail/tag_group.hpp>

namespace keywheel::detail {

inline constexpr std::size_t cache_line = 64;

/// Takes a number rather than a pointer, because the address need not be valid.
[[gnu::always_inline]] inline void prefetch(std::uintptr_t address) noexcept {
  __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(performance-no-int-to-ptr)
}

[[gnu::always_inline]] inline void prefetch_characters(std::string_view text) noexcept {
  const auto first = reinterpret_cast<std::uintptr_t>(text.data());
  prefetch(first);
  prefetch(first + text.size());
}

/// A fixed number of slots, addressed by hash, in one allocation: all tag groups, then all slots.
/// An item goes to the first group with room, starting at its hash's group. There it takes the
/// first free lane from its hash's lane on, so its likely address is known before any tag is read
/// and the two cache misses overlap.
template <class Slot>
class SlotArray {
 public:
  /// A slot that is in use, or none.
  struct Position {
    explicit operator bool() const noexcept { return slot != nullptr; }

    Slot* slot = nullptr;
    TagGroup* group = nullptr;
    unsigned lane = 0;
  };

  SlotArray() = default;
  explicit SlotArray(std::uint32_t count) : count_(count) {
    auto* bytes = static_cast<std::byte*>(
        ::operator new(slots_offset(count) + std::size_t{count} * lanes * sizeof(Slot),
                       std::align_val_t{alignment}));
    groups_ = reinterpret_cast<TagGroup*>(bytes);
    slots_ = reinterpret_cast<Slot*>(bytes + slots_offset(count));
    std::uninitialized_value_construct_n(groups_, count);
  }
  SlotArray(const SlotArray&) = delete;
  SlotArray& operator=(const SlotArray&) = delete;
  ~SlotArray() {
    for_each([](Position at) { std::destroy_at(at.slot); });
    ::operator delete(groups_, std::align_val_t{alignment});
  }

  void swap(SlotArray& other) noexcept {
    std::swap(groups_, other.groups_);
    std::swap(slots_, other.slots_);
    std::swap(count_, other.count_);
    std::swap(marks_, other.marks_);
  }

  [[nodiscard]] std::uint32_t group_count() const noexcept { return count_; }
  [[nodiscard]] std::uintptr_t address() const noexcept {
    return reinterpret_cast<std::uintptr_t>(groups_);
  }

  /// Starts loading what `find` will read in the array that has this address and group count.
  [[gnu::always_inline]] static void prefetch_in(std::uintptr_t address, std::uint32_t count,
                                                 MapHash hash) noexcept {
    const std::size_t home = hash.group(count);
    prefetch(address + home * sizeof(TagGroup));
    prefetch_lanes(address + slots_offset(count), home, hash);
  }

  template <class Matches>
  [[nodiscard, gnu::always_inline]] Position find(MapHash hash, Matches matches) const {
    const std::uint8_t tag = hash.tag();
    std::size_t index = hash.group(count_);
    prefetch_lanes(reinterpret_cast<std::uintptr_t>(slots_), index, hash);
    for (std::uint32_t left = count_; left != 0; --left, index = next(index)) {
      for (unsigned hits = groups_[index].match(tag); hits != 0; hits &= hits - 1) {
        const Position at = position(index, std::countr_zero(hits));
        if (matches(*at.slot)) [[likely]]
          return at;
      }
      if (!groups_[index].overflowed(tag)) break;
    }
    return {};
  }

  /// Overflow marks that are set. They outlive the items that caused them.
  [[nodiscard]] std::uint32_t marks() const noexcept { return marks_; }

  /// Requires a free slot.
  Slot& place(MapHash hash, Slot&& item) noexcept {
    std::size_t index = hash.group(count_);
    for (; groups_[index].free_lanes() == 0; index = next(index)) {
      marks_ += groups_[index].overflowed(hash.tag()) ? 0 : 1;
      groups_[index].mark_overflow(hash.tag());
    }
    const unsigned vacant = groups_[index].free_lanes();
    const unsigned onward = vacant & (~0U << hash.lane(lanes));
    const Position at =
        position(index, onward != 0 ? std::countr_zero(onward) : 31 - std::countl_zero(vacant));
    at.group->tags[at.lane] = hash.tag();
    return *std::construct_at(at.slot, std::move(item));
  }

  static void erase(Position at) noexcept {
    at.group->tags[at.lane] = 0;
    std::destroy_at(at.slot);
  }

  /// `visit` may erase the position that it is given.
  template <class Visit>
  void for_each(Visit visit) const {
    for (std::size_t index = 0; index < count_; ++index) {
      for (unsigned used = groups_[index].used_lanes(); used != 0; used &= used - 1) {
        visit(position(index, std::countr_zero(used)));
      }
    }
  }

 private:
  static constexpr unsigned lanes = TagGroup::lanes;
  static constexpr std::size_t alignment = std::max(alignof(Slot), alignof(TagGroup));

  static std::size_t slots_offset(std::uint32_t count) noexcept {
    return (count * sizeof(TagGroup) + alignment - 1) / alignment * alignment;
  }
  /// Most items are in their own lane or one of the next few.
  [[gnu::always_inline]] static void prefetch_lanes(std::uintptr_t slots, std::size_t index,
                                                    MapHash hash) noexcept {
    const std::uintptr_t first = slots + (index * lanes + hash.lane(lanes)) * sizeof(Slot);
    prefetch(first);
    prefetch(first + cache_line);
    if constexpr (sizeof(Slot) > cache_line / 2) prefetch(first + 2 * cache_line);
  }
  [[nodiscard]] std::size_t next(std::size_t index) const noexcept {
    return index + 1 == count_ ? 0 : index + 1;
  }
  [[nodiscard]] Position position(std::size_t index, int lane) const noexcept {
    return {slots_ + index * lanes + lane, groups_ + index, static_cast<unsigned>(lane)};
  }

  TagGroup* groups_ = nullptr;
  Slot* slots_ = nullptr;
  std::uint32_t count_ = 0;
  std::uint32_t marks_ = 0;
};

}  // namespace keywheel::detail
