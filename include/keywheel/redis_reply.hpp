#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace keywheel {

struct RedisReply {
  enum class Kind : std::uint8_t {
    nil,
    status,
    integer,
    string,
    array,
    /// The server's own error, such as WRONGTYPE.
    error,
    /// The command certainly did not run, and may be sent again.
    not_run,
    /// A write whose reply was lost. It may have happened, or may yet.
    unknown,
  };

  /// One of the last three kinds, whose `text` says why.
  [[nodiscard]] bool failed() const noexcept { return kind >= Kind::error; }

  Kind kind = Kind::nil;
  std::int64_t integer = 0;
  std::string text{};
  std::vector<RedisReply> items{};
};

}  // namespace keywheel
