#pragma once

// This header alone needs xxHash's, version 0.8 or later. Nothing more is linked.
#ifndef XXH_INLINE_ALL
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

#include <keywheel/detail/owner_bytes.hpp>
#include <keywheel/placement.hpp>

namespace keywheel {
namespace detail {

[[nodiscard]] OwnerBytes owner_bytes(const Placement& placement) noexcept;

}  // namespace detail

/// Placement::locate, compiled into the caller's loop. That saves a call for a wheel of up to 256
/// nodes with no hash tag; any other ring gets the same answers through the call.
class InlineLocator {
 public:
  explicit InlineLocator(const Placement& placement) noexcept
      : placement_(placement), table_(detail::owner_bytes(placement)) {}

  [[nodiscard, gnu::flatten]] NodeId locate(std::string_view key) const noexcept {
    // The hash of a longer key is too much code to be worth it.
    if (key.size() > 128 || table_.owners == nullptr) [[unlikely]]
      return placement_.locate(key);
    return table_.at(XXH3_64bits(key.data(), key.size()));
  }
  [[nodiscard]] const Placement& placement() const noexcept { return placement_; }

 private:
  Placement placement_;
  detail::OwnerBytes table_;
};

}  // namespace keywheel
