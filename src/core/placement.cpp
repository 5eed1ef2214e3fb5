#include <keywheel/placement.hpp>

#include <array>
#include <utility>

#include <keywheel/error.hpp>
#include <keywheel/inline_locator.hpp>

#include "core/checked.hpp"
#include "core/text.hpp"
#include "hash/integer_key.hpp"
#include "hash/xxh3_look_up.hpp"
#include "schemes/layout.hpp"

namespace keywheel {
namespace {

/// Those of the nodes that can own a key, by rank and then by position.
std::vector<detail::NodePin> pins_in(const Cluster& cluster, const detail::Layout& layout) {
  const std::uint64_t last = layout.modulus() - 1;
  std::vector<detail::NodePin> pins;
  for (const detail::PackedNode node : layout.roster().members()) {
    for (const Pin& pin : cluster.nodes[node].pins) {
      if (pin.first <= last)
        pins.push_back({{pin.first, std::min(pin.last, last), pin.rank}, node});
    }
  }
  std::sort(pins.begin(), pins.end(), [](const Pin& a, const Pin& b) {
    return std::pair(a.rank, a.first) < std::pair(b.rank, b.first);
  });
  return pins;
}

}  // namespace

struct detail::PlacementState {
  explicit PlacementState(Cluster given)
      : cluster(normalized(std::move(given))),
        scheme(scheme_named(cluster.scheme)),
        fingerprint(fingerprint_of(cluster)) {
    const KeyHash key_hash = scheme.key_hash(cluster);
    const Roster roster = roster_of(cluster);
    layout = roster.members().empty() ? empty_layout(key_hash, roster)
                                      : scheme.build(cluster, key_hash, roster);
    if (cluster.has_pins()) layout->pin(pins_in(cluster, *layout));
  }

  Cluster cluster;
  const Scheme& scheme;
  std::string fingerprint;
  std::unique_ptr<Layout> layout;
};

Placement::Placement(Cluster cluster)
    : state_(std::make_shared<const detail::PlacementState>(std::move(cluster))),
      layout_(state_->layout.get()),
      locate_(layout_->locator()) {}

detail::OwnerBytes detail::owner_bytes(const Placement& placement) noexcept {
  const Layout& layout = placement.layout();
  if (layout.key_hash() != KeyHash(xxh3_hash)) return {};
  return {layout.owner_bytes(), 64 - layout.slot_bits()};
}

std::uint64_t Placement::hash(std::string_view key) const noexcept {
  return layout_->key_hash()(key);
}

NodeId Placement::locate_hash(std::uint64_t hash) const noexcept { return layout_->owner(hash); }

void Placement::locate_many(std::span<const std::string_view> keys,
                            std::span<NodeId> owners) const noexcept {
  replicas_many(keys, 1, owners);
}

void Placement::replicas_many(std::span<const std::string_view> keys, std::size_t count,
                              std::span<NodeId> out) const noexcept {
  if (count == 0) return;
  keys = keys.first(std::min(keys.size(), out.size() / count));
  if (count == 1) {
    if (const detail::OwnerBytes table = detail::owner_bytes(*this); table.owners != nullptr)
      return detail::xxh3_look_up(keys, table, out.data());
  }
  std::array<std::uint64_t, detail::batch_size> hashes;
  detail::for_each_batch(keys, [&](std::span<const std::string_view> batch, std::size_t offset) {
    layout_->key_hash().many(batch, hashes.data());
    layout_->replica_rows(batch, hashes.data(), count, &out[offset * count]);
  });
}

std::size_t Placement::replicas(std::string_view key, std::span<NodeId> out) const noexcept {
  return layout_->replicas_of(key, out);
}

std::size_t Placement::replicas_hash(std::uint64_t hash, std::span<NodeId> out) const noexcept {
  return layout_->replicas({.hash = hash}, out);
}

void Placement::check_keys(std::span<const std::string_view> keys) const {
  if (!state_->scheme.integer_keys) return;
  for (const std::string_view key : keys) {
    if (detail::parse_integer_key(key)) continue;
    throw Error(ErrorCode::invalid, "key " + detail::quoted(key) + ": the " + cluster().scheme +
                                        " scheme takes only 64-bit integers in decimal");
  }
}

const Cluster& Placement::cluster() const noexcept { return state_->cluster; }
const std::string& Placement::fingerprint() const noexcept { return state_->fingerprint; }
std::size_t Placement::point_count() const noexcept { return layout_->cell_owners().size(); }
std::size_t Placement::point_count(NodeId id) const noexcept {
  const std::span<const detail::PackedNode> owners = layout_->cell_owners();
  return static_cast<std::size_t>(std::count(owners.begin(), owners.end(), id));
}
std::size_t Placement::memory_bytes() const noexcept { return layout_->memory_bytes(); }

}  // namespace keywheel
