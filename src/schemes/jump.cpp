// `jump`, and Guava 31.1's Hashing.consistentHash. docs/schemes/others.md is the rule.

#include "index/jump.hpp"
#include "hash/integer_key.hpp"
#include "schemes/layout.hpp"
#include "schemes/scheme.hpp"

namespace keywheel::detail {
namespace {

/// Every node has the same weight, so a bucket's number is its NodeId.
template <Jump Kind>
class JumpLayout final : public LayoutOf<JumpLayout<Kind>> {
 public:
  JumpLayout(KeyHash key_hash, const Roster& nodes)
      : LayoutOf<JumpLayout>(key_hash, nodes),
        buckets_(static_cast<std::uint32_t>(nodes.node_count())) {}

  [[nodiscard]] NodeId owner(std::uint64_t hash) const noexcept override {
    return jump<Kind>(hash, buckets_);
  }
  void owners(std::span<const std::string_view> keys, const std::uint64_t* hashes,
              NodeId* out) const noexcept override {
    jump_many(Kind, {hashes, keys.size()}, buckets_, out);
  }

  /// The order is built up as the buckets were: each goes in at the front if the key jumps to it,
  /// and otherwise at a random later place. So a new bucket never reorders the old ones.
  void walk(const Probe& probe, CandidateFilter& filter) const noexcept override {
    NodeId bucket = owner(probe.hash);
    if (!filter.offer(bucket)) return;
    NodeSet jumped_to(buckets_);
    for (jumped_to.insert(bucket); bucket > 0; jumped_to.insert(bucket))
      bucket = jump<Kind>(probe.hash, bucket);
    do {
      bucket = first_wanted(probe.hash, jumped_to, filter);
    } while (bucket != no_node && filter.take(bucket));
  }

  [[nodiscard]] std::size_t lookup_steps() const noexcept override {
    return 1 + (this->roster().depth() - 1) * buckets_;
  }

 private:
  [[nodiscard]] NodeId first_wanted(std::uint64_t hash, const NodeSet& jumped_to,
                                    const CandidateFilter& filter) const noexcept {
    SplitMix64 random(~hash);
    NodeId best = no_node;
    std::uint64_t best_place = buckets_;
    for (NodeId bucket = 0; bucket < buckets_; ++bucket) {
      const std::uint64_t later_place = 1 + (((random() >> 32) * bucket) >> 32);
      const std::uint64_t place = jumped_to.contains(bucket) ? 0 : later_place;
      if (place > best_place) continue;
      if (filter.wants(bucket)) {
        best = bucket;
        best_place = place;
      } else {
        ++best_place;
      }
    }
    return best;
  }

  std::uint32_t buckets_;
};

void check(const Cluster& cluster) {
  check_equal_weights(cluster, /*zero_allowed=*/false,
                      "make the weights equal, or use the wheel scheme");
}

template <Jump Kind>
std::unique_ptr<Layout> build_kind(const Cluster& /*cluster*/, KeyHash key_hash,
                                   const Roster& roster) {
  return std::make_unique<JumpLayout<Kind>>(key_hash, roster);
}

std::unique_ptr<Layout> build(const Cluster& cluster, KeyHash key_hash, const Roster& roster) {
  const bool back = option<std::string>(cluster, "variant") == "back";
  return (back ? build_kind<Jump::back> : build_kind<Jump::paper>)(cluster, key_hash, roster);
}

std::uint64_t integer_or_xxh3(std::string_view key) noexcept {
  const std::optional<std::uint64_t> number = parse_integer_key(key);
  return number ? *number : xxh3(key);
}

constinit const HashFunction integer_hash = hash_function<integer_or_xxh3>(UINT64_MAX);

}  // namespace

Scheme jump_scheme() {
  return {.name = "jump",
          .summary = "numbered shards and no table; only the last node can leave",
          .options = {choice_option("variant", "classic", {"classic", "back"}), hash_tag_option()},
          .ties = Ties::first_listed,
          .check = check,
          .key_hash = tagged_xxh3,
          .build = build,
          .shrinks_from_end = true};
}

Scheme guava_scheme() {
  return {.name = "guava",
          .summary = "Guava's consistentHash, on integer keys",
          .ties = Ties::first_listed,
          .check = check,
          .key_hash = [](const Cluster&) { return KeyHash(integer_hash); },
          .build = build_kind<Jump::guava>,
          .shrinks_from_end = true,
          .integer_keys = true};
}

}  // namespace keywheel::detail
