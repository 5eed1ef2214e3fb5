#include "rings.hpp"

#include <tuple>

#include <keywheel/error.hpp>
#include <keywheel/ring_file.hpp>

namespace keywheel::cli {

Placement load_ring(const std::string& ring) { return Placement{read_cluster(ring)}; }

void create_ring(const std::string& ring, bool dry_run, const Cluster& cluster, bool overwrite) {
  if (dry_run) {
    std::ignore = format_cluster(cluster);
    if (!overwrite && std::filesystem::exists(ring)) {
      throw Error(ErrorCode::conflict, ring + ": the file already exists");
    }
  } else if (overwrite) {
    write_cluster(ring, cluster);
  } else {
    create_cluster(ring, cluster);
  }
}

void edit_ring(const std::string& ring, bool dry_run, const std::function<void(Cluster&)>& edit) {
  if (!dry_run) {
    edit_cluster(ring, edit);
    return;
  }
  Cluster cluster = read_cluster(ring);
  try {
    edit(cluster);
    std::ignore = format_cluster(cluster);
  } catch (const Error& error) {
    throw error.within(ring);
  }
}

}  // namespace keywheel::cli
