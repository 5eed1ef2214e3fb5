#pragma once

#include <keywheel/store.hpp>

namespace keywheel::detail {

/// A follower's copy on disk: the line `keywheel-cache 1 VERSION LOCATION`, then the ring file.
/// An empty path keeps none. Both calls throw Error.
struct RingCache {
  /// Empty if there is no file, or it is a copy of another store.
  [[nodiscard]] std::optional<Revision> load() const;
  void save(const Revision& revision) const;

  std::filesystem::path path;
  std::string location;
};

}  // namespace keywheel::detail
