#pragma once

#include <string_view>
#include <vector>

namespace keywheel {

/// The library's release, such as "0.1.0".
[[nodiscard]] std::string_view version() noexcept;

/// The instruction set that batch lookups use: "avx512", "avx2", "neon" or "scalar". It is the best
/// that the CPU has, unless the environment variable KEYWHEEL_KERNEL names another of kernels().
/// Every kernel gives the same answers.
[[nodiscard]] std::string_view kernel() noexcept;
/// The kernels that this CPU can run, best first.
[[nodiscard]] std::vector<std::string_view> kernels();
/// Switches the whole process to one of kernels(). Throws Error for any other name.
void use_kernel(std::string_view name);

}  // namespace keywheel
