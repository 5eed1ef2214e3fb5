#include "io/byte_scan.hpp"

#include <array>
#include <bit>
#include <cstring>

namespace keywheel::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::size_t block_bytes = 64;

// Bit i is set where block[i] == byte.
std::uint64_t match_mask(const char* block, char byte) noexcept {
  // Compilers turn this loop into vector comparisons.
  std::array<std::uint8_t, block_bytes> equal{};
  for (std::size_t i = 0; i < block_bytes; ++i) {
    equal[i] = block[i] == byte ? 1 : 0;
  }
  std::uint64_t mask = 0;
  for (std::size_t i = 0; i < block_bytes; i += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, &equal[i], sizeof word);
    // The product gathers the low bit of each byte in the top byte.
    mask |= (word * 0x0102040810204080 >> 56) << i;
  }
  return mask;
}

}  // namespace

std::size_t find_all(std::string_view text, char byte, std::uint32_t* offsets) noexcept {
  constexpr std::uint64_t top_bit = std::uint64_t{1} << 63;
  std::size_t count = 0;
  for (std::size_t base = 0; base < text.size(); base += block_bytes) {
    std::uint64_t mask = match_mask(text.data() + base, byte);
    if (const std::size_t left = text.size() - base; left < block_bytes) {
      mask &= (std::uint64_t{1} << left) - 1;
    }
    // A fixed number of steps, needed or not, keeps the branch predictable.
    do {
      for (int step = 0; step < 6; ++step) {
        offsets[count] = static_cast<std::uint32_t>(base + std::countr_zero(mask | top_bit));
        count += mask != 0 ? 1 : 0;
        mask &= mask - 1;
      }
    } while (mask != 0);
  }
  return count;
}

}  // namespace keywheel::cli
