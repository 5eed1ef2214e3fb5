#pragma once

#include <keywheel/store.hpp>

namespace keywheel::detail {

[[nodiscard]] std::shared_ptr<RingStore> file_store(const std::filesystem::path& path);
/// Whether anything has been published to this file, as opposed to written or edited.
[[nodiscard]] bool has_history(const std::filesystem::path& path);

/// `url` begins with etcd:// or etcds://, in any letter case, and holds no '@'.
[[nodiscard]] std::shared_ptr<RingStore> etcd_store(const std::string& url,
                                                    const StoreOptions& options);

}  // namespace keywheel::detail
