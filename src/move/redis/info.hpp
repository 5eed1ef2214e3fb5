#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace keywheel::detail {

/// The reply to INFO.
class ServerInfo {
 public:
  struct Database {
    std::uint64_t keys = 0;
    std::uint64_t expiring = 0;
  };

  explicit ServerInfo(std::string_view text);

  /// Empty, or 0, if there is no such field. A number is the digits that the field begins with.
  [[nodiscard]] std::string_view text(std::string_view field) const noexcept;
  [[nodiscard]] std::uint64_t number(std::string_view field) const noexcept;
  /// Those that have any keys.
  [[nodiscard]] std::map<int, Database> databases() const;

 private:
  std::map<std::string, std::string, std::less<>> fields_;
};

}  // namespace keywheel::detail
