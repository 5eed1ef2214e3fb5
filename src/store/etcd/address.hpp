#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace keywheel::detail::etcd {

struct Address {
  bool tls = false;
  /// Each is `host:port`. Never empty.
  std::vector<std::string> endpoints{};
  /// The URL's path as it is written, with its leading slash.
  std::string key{};
};

/// Reads `etcd[s]://host:port[,host:port...]/key`. Throws ErrorCode::invalid.
[[nodiscard]] Address parse_address(std::string_view url);

}  // namespace keywheel::detail::etcd
