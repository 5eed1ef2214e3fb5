#pragma once

#include "move/backend.hpp"

namespace keywheel::detail {

/// Redis and Valkey. With `guarded`, preflight is that of an online migration.
[[nodiscard]] std::unique_ptr<Backend> make_redis_backend(const ServerOptions& options,
                                                          bool guarded);

}  // namespace keywheel::detail
