#pragma once

#include <cstdint>
#include <string_view>

#include <keywheel/cluster.hpp>

namespace keywheel::detail {

/// The format that a release must know to read this very text, which may be newer than format_of()
/// its cluster: a reader refuses a version or a field that it does not know, whatever the value.
/// 1 for text that is not JSON.
[[nodiscard]] std::uint64_t format_to_read(std::string_view text);

/// The inverse of to_string(Phase). Throws Error.
[[nodiscard]] Phase phase_named(std::string_view name);

}  // namespace keywheel::detail
