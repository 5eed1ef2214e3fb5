#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace keywheel::detail::etcd {

/// Throws ErrorCode::limit for more than 1 GiB.
[[nodiscard]] std::string to_base64(std::string_view bytes);
/// Empty unless `text` is padded base64.
[[nodiscard]] std::optional<std::string> from_base64(std::string_view text);

}  // namespace keywheel::detail::etcd
