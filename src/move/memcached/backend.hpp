#pragma once

#include "move/backend.hpp"

namespace keywheel::detail::memcached {

/// Its witness is the highest CAS id among the items copied: any later store has a higher one.
[[nodiscard]] std::unique_ptr<Backend> make_backend(const ServerOptions& options);

}  // namespace keywheel::detail::memcached
