// HashWheel, for src/consistent_hash.js. Nodes are JavaScript values, so that file keeps them, and
// this one works on the part of HashWheel that knows entries by their position.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include <keywheel/hash_wheel.hpp>

#include "boundary.hpp"

namespace keywheel::wasm {

using Wheel = detail::HashWheelCore;

/// `seed` has 32 bytes.
KEYWHEEL_EXPORT Wheel* wheel_new(std::uint32_t range, std::uint32_t weight, bool uniform,
                                 const std::uint8_t* seed) noexcept {
  Wheel::Settings settings{
      range, weight, uniform ? Distribution::uniform : Distribution::random, 0, {}};
  std::copy_n(seed, settings.seed.size(), settings.seed.begin());
  return guarded([&] { return std::make_unique<Wheel>(settings).release(); });
}

KEYWHEEL_EXPORT void wheel_free(const Wheel* wheel) noexcept { delete wheel; }

KEYWHEEL_EXPORT void wheel_add(Wheel* wheel, std::uint32_t weight, const std::uint32_t* points,
                               std::size_t count) noexcept {
  guarded([&] { wheel->add(weight, {points, count}); });
}

KEYWHEEL_EXPORT void wheel_remove(Wheel* wheel, std::size_t entry) noexcept {
  wheel->remove(entry);
}

KEYWHEEL_EXPORT void wheel_settle(Wheel* wheel) noexcept {
  guarded([&] { wheel->settle(); });
}

KEYWHEEL_EXPORT std::size_t wheel_point_count(const Wheel* wheel) noexcept {
  return wheel->point_count();
}

KEYWHEEL_EXPORT const std::uint32_t* wheel_entry_points(const Wheel* wheel,
                                                        std::size_t entry) noexcept {
  return wheel->points(entry).data();
}

KEYWHEEL_EXPORT std::size_t wheel_entry_size(const Wheel* wheel, std::size_t entry) noexcept {
  return wheel->points(entry).size();
}

KEYWHEEL_EXPORT std::size_t wheel_owner(Wheel* wheel, const char16_t* key, std::size_t size) {
  return wheel->owner(std::u16string_view(key, size));
}

KEYWHEEL_EXPORT std::size_t wheel_owner_of_bytes(Wheel* wheel, const char* key, std::size_t size) {
  return wheel->owner(std::string_view(key, size));
}

/// Writes the first `count` distinct entries from the key on, and returns how many there were.
KEYWHEEL_EXPORT std::size_t wheel_walk(const Wheel* wheel, const char16_t* key, std::size_t size,
                                       std::size_t* out, std::size_t count) noexcept {
  return guarded([&] {
    std::size_t found = 0;
    wheel->walk(Wheel::hash(std::u16string_view(key, size)), [&](std::size_t entry) {
      out[found++] = entry;
      return found < count;
    });
    return found;
  });
}

}  // namespace keywheel::wasm
