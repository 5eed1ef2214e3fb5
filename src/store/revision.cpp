#include <fmt/core.h>

#include <keywheel/ring_file.hpp>
#include <keywheel/store.hpp>

namespace keywheel {

Revision newest_of(RingStore& store) {
  std::optional<Revision> revision = store.read();
  if (!revision) {
    throw Error(ErrorCode::not_found, store.location() + ": there is no ring there; publish one");
  }
  return std::move(*revision);
}

Cluster cluster_of(const RingStore& store, const Revision& revision) {
  try {
    return parse_cluster(revision.text);
  } catch (const Error& error) {
    throw error.within(fmt::format("{}: version {}", store.location(), revision.version));
  }
}

}  // namespace keywheel
