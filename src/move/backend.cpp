#include "move/backend.hpp"

#include <fmt/core.h>

#include <keywheel/error.hpp>

#include "move/memcached/backend.hpp"
#include "move/redis_backend.hpp"

namespace keywheel::detail {

std::unique_ptr<Backend> backend_of(const Cluster& before, const Cluster& after,
                                    const ServerOptions& options) {
  const bool is_memcached = before.backend == "memcached";
  if (is_memcached != (after.backend == "memcached")) {
    throw Error(ErrorCode::invalid,
                "backend: only one of the rings says memcached, and keys cannot move between "
                "memcached and Redis; give both the same backend");
  }
  return is_memcached ? memcached::make_backend(options)
                      : make_redis_backend(options, before.guard.has_value());
}

std::uint64_t key_count(Fleet& fleet, const std::vector<std::string>& servers) {
  std::uint64_t total = 0;
  for (const std::string& server : servers) total += fleet.key_count(server);
  return total;
}

void require_room(const std::string& target, const Memory& after) {
  if (after.limit == 0 || after.used <= after.limit) return;
  throw Error(ErrorCode::invalid,
              fmt::format("{}: it would need about {:.1f} MB, over its limit of {:.1f} MB, and "
                          "would evict or refuse keys; give it more memory",
                          target, static_cast<double>(after.used) / 1e6,
                          static_cast<double>(after.limit) / 1e6));
}

}  // namespace keywheel::detail
