#pragma once

#include "client/link.hpp"
#include "move/backend.hpp"

// Fleet::copy and Fleet::unwritten for Redis. The witness is a KeyDigest.
namespace keywheel::detail {

/// Its only write command is RESTORE.
[[nodiscard]] std::string copy_redis_keys(Run& run, Links& links, const Change& change,
                                          const std::string& source, KeySpool& leaving);

[[nodiscard]] bool redis_keys_unwritten(Run& run, Links& links, const std::string& source,
                                        KeySpool& leaving, const std::string& witness);

}  // namespace keywheel::detail
