#pragma once

// Include this before any Highway header, so that all kernel files are built for the same targets.

#include <cstdint>
#include <type_traits>

// Two-lane x86 vectors lose to scalar code here, and the kernels assume a fixed vector length.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)

#include <hwy/detect_targets.h>

#include "hash/batch.hpp"

namespace keywheel::detail {

/// The Highway targets of the kernel in use.
[[nodiscard]] std::int64_t kernel_targets() noexcept;

template <class Function>
[[nodiscard]] Function* for_kernel(std::type_identity_t<Function*> avx512,
                                   std::type_identity_t<Function*> avx2,
                                   std::type_identity_t<Function*> neon,
                                   Function* baseline) noexcept {
  switch (kernel_targets()) {
    case HWY_AVX3:
      return avx512;
    case HWY_AVX2:
      return avx2;
    case HWY_NEON:
      return neon;
    default:
      return baseline;
  }
}

}  // namespace keywheel::detail

/// The version of a per-target function for the kernel in use. Highway's own dispatch keeps its
/// choice in one global, which belongs to the program and to its other users of Highway.
#define KEYWHEEL_DISPATCH(name)                                                  \
  (*::keywheel::detail::for_kernel(HWY_CHOOSE_AVX3(name), HWY_CHOOSE_AVX2(name), \
                                   HWY_CHOOSE_NEON(name), &HWY_STATIC_DISPATCH(name)))
