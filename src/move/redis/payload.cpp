#include "move/redis/payload.hpp"

#include <optional>

#include "hash/xxh3.hpp"

namespace keywheel::detail {
namespace {

constexpr char string_type = 0;
constexpr char set_type = 2;
constexpr char hash_type = 4;
constexpr std::size_t trailer_bytes = 10;

// The first byte of a length says how it goes on, or that a string has a special encoding.
constexpr unsigned length_14_bits = 0x40;
constexpr unsigned length_32_bits = 0x80;
constexpr unsigned length_64_bits = 0x81;
constexpr unsigned integer_8_bits = 0xC0;
constexpr unsigned compressed = 0xC3;

std::uint64_t crc64_jones(std::string_view bytes) {
  std::uint64_t crc = 0;
  for (const char byte : bytes) {
    crc ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0x95AC9329AC4BC9B5);
  }
  return crc;
}

std::optional<std::uint64_t> take_length(std::string_view& rest) noexcept {
  if (rest.empty()) return std::nullopt;
  const unsigned first = static_cast<unsigned char>(rest[0]);
  std::size_t more = first < length_14_bits ? 0 : 1;
  if (first >= length_32_bits) more = first == length_32_bits ? 4 : 8;
  if (first > length_64_bits || rest.size() <= more) return std::nullopt;
  std::uint64_t length = first < length_32_bits ? first % length_14_bits : 0;
  for (std::size_t i = 1; i <= more; ++i)
    length = length << 8 | static_cast<unsigned char>(rest[i]);
  rest.remove_prefix(1 + more);
  return length;
}

bool skip_string(std::string_view& rest) noexcept {
  if (rest.empty()) return false;
  const unsigned first = static_cast<unsigned char>(rest[0]);
  std::optional<std::uint64_t> size;
  if (first < integer_8_bits) {
    size = take_length(rest);
  } else if (first < compressed) {
    size = 1 + (1U << (first - integer_8_bits));
  } else if (first == compressed) {
    rest.remove_prefix(1);
    size = take_length(rest);
    if (!take_length(rest)) return false;
  }
  if (!size || *size > rest.size()) return false;
  rest.remove_prefix(*size);
  return true;
}

}  // namespace

std::string empty_payload(std::string_view version) {
  std::string payload{string_type, '\0'};
  const std::uint64_t crc = crc64_jones(payload += version);
  for (int shift = 0; shift < 64; shift += 8) payload += static_cast<char>(crc >> shift);
  return payload;
}

bool may_have_timed_fields(std::string_view payload) noexcept {
  // Valkey's is 22, and Redis's are 22 to 25.
  return !payload.empty() && payload[0] >= 22 && payload[0] <= 25;
}

bool may_be_hyperloglog(std::string_view payload) noexcept {
  return payload.starts_with(string_type) &&
         payload.substr(0, 20).find("HYLL") != std::string_view::npos;
}

std::uint64_t payload_hash(std::string_view payload) noexcept {
  if (payload.size() <= trailer_bytes) return xxh3(payload);
  payload.remove_suffix(trailer_bytes);
  const char type = payload[0];
  std::string_view rest = payload.substr(1);
  if ((type != set_type && type != hash_type) || !take_length(rest)) return xxh3(payload);
  std::uint64_t sum = 0;
  while (!rest.empty()) {
    const std::string_view from = rest;
    if (!skip_string(rest) || (type == hash_type && !skip_string(rest))) return xxh3(payload);
    sum += xxh3(from.substr(0, from.size() - rest.size()), static_cast<std::uint64_t>(type));
  }
  return sum;
}

}  // namespace keywheel::detail
