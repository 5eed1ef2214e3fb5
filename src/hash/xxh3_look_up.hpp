#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include <keywheel/detail/owner_bytes.hpp>

namespace keywheel::detail {

/// `out[i] = table.at(xxh3(keys[i]))`, for any number of keys.
void xxh3_look_up(std::span<const std::string_view> keys, OwnerBytes table,
                  std::uint32_t* out) noexcept;

}  // namespace keywheel::detail
