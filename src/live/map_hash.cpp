#include <atomic>
#include <random>

#include <keywheel/detail/map_hash.hpp>

#include "hash/xxh3.hpp"

namespace keywheel::detail {

std::uint64_t random_map_seed() {
  // The system is asked once, so that making a map stays cheap.
  static const std::uint64_t secret = [] {
    std::random_device device;
    return std::uniform_int_distribution<std::uint64_t>()(device);
  }();
  static std::atomic<std::uint64_t> maps{0};
  return hash_word(maps.fetch_add(1, std::memory_order_relaxed), secret);
}

std::uint64_t hash_text(std::string_view text, std::uint64_t seed) noexcept {
  return xxh3(text, seed);
}

}  // namespace keywheel::detail
