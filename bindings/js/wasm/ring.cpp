// Placement, for src/ring.js.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include <keywheel/key_traits.hpp>
#include <keywheel/placement.hpp>
#include <keywheel/report_json.hpp>
#include <keywheel/ring_file.hpp>

#include "../../common/hashes.hpp"
#include "batch.hpp"
#include "boundary.hpp"

namespace keywheel::wasm {

KEYWHEEL_EXPORT Placement* ring_new(const char* text, std::size_t size) noexcept {
  return guarded(
      [&] { return std::make_unique<Placement>(parse_cluster({text, size})).release(); });
}

KEYWHEEL_EXPORT void ring_free(const Placement* ring) noexcept { delete ring; }

KEYWHEEL_EXPORT std::size_t ring_bytes(const Placement* ring) noexcept {
  return ring->memory_bytes();
}

KEYWHEEL_EXPORT bool ring_has_hash(const Placement* ring) noexcept {
  return guarded([&] { return key_traits(*ring).has_hash; });
}

KEYWHEEL_EXPORT void ring_require_hash(const Placement* ring) noexcept {
  guarded([&] { bindings::require_hash(*ring, key_traits(*ring)); });
}

KEYWHEEL_EXPORT bool ring_takes_integers(const Placement* ring) noexcept {
  return guarded([&] { return key_traits(*ring).takes_integers; });
}

KEYWHEEL_EXPORT void ring_check_key(const Placement* ring, const char* key,
                                    std::size_t size) noexcept {
  const std::string_view bytes(key, size);
  guarded([&] { ring->check_keys({&bytes, 1}); });
}

KEYWHEEL_EXPORT NodeId ring_locate(const Placement* ring, const char* key,
                                   std::size_t size) noexcept {
  return ring->locate({key, size});
}

KEYWHEEL_EXPORT std::uint64_t ring_hash(const Placement* ring, const char* key,
                                        std::size_t size) noexcept {
  return ring->hash({key, size});
}

KEYWHEEL_EXPORT NodeId ring_locate_hash(const Placement* ring, std::uint64_t hash) noexcept {
  return ring->locate_hash(hash);
}

KEYWHEEL_EXPORT std::size_t ring_replicas(const Placement* ring, const char* key, std::size_t size,
                                          NodeId* out, std::size_t count) noexcept {
  return ring->replicas({key, size}, {out, count});
}

/// Replies with a report over the whole hash space.
KEYWHEEL_EXPORT void ring_stats(const Placement* ring) noexcept {
  guarded([&] { reply().text = to_json(stats(*ring)); });
}

KEYWHEEL_EXPORT void ring_plan(const Placement* before, const Placement* after) noexcept {
  guarded([&] { reply().text = to_json(plan(*before, *after)); });
}

/// Replies with a report over a batch of keys.
KEYWHEEL_EXPORT void ring_count_stats(const Placement* ring, const std::uint32_t* sizes,
                                      const char* bytes, std::size_t count) noexcept {
  guarded([&] {
    const auto keys = batch(sizes, bytes, count);
    ring->check_keys(keys);
    StatsCounter counter(*ring);
    counter.add(keys);
    reply().text = to_json(counter.result());
  });
}

KEYWHEEL_EXPORT void ring_count_plan(const Placement* before, const Placement* after,
                                     const std::uint32_t* sizes, const char* bytes,
                                     std::size_t count) noexcept {
  guarded([&] {
    const auto keys = batch(sizes, bytes, count);
    before->check_keys(keys);
    after->check_keys(keys);
    PlanCounter counter(*before, *after);
    counter.add(keys);
    reply().text = to_json(counter.result());
  });
}

}  // namespace keywheel::wasm
