#pragma once

#include <keywheel/store.hpp>

namespace keywheel::detail {

[[nodiscard]] std::shared_ptr<RingStore> file_store(const std::filesystem::path& path);
/// Whether anything has been published to this file, as opposed to written or edited.
[[nodiscard]] bool has_history(const std::filesystem::path& path);

/// Whether any node of a normalized cluster can own a key.
[[nodiscard]] bool has_usable_node(const Cluster& cluster);
/// Like cluster_of(), but also refuses a ring with no usable node: to take one would leave a client
/// with no route at all.
[[nodiscard]] Cluster followable(const RingStore& store, const Revision& revision);

/// `url` begins with etcd:// or etcds://, in any letter case, and holds no '@'.
[[nodiscard]] std::shared_ptr<RingStore> etcd_store(const std::string& url,
                                                    const StoreOptions& options);

}  // namespace keywheel::detail
