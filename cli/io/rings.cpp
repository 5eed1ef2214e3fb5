#include "io/rings.hpp"

#include <random>
#include <thread>

#include <fmt/core.h>
#include <keywheel/migration.hpp>
#include <keywheel/ring_file.hpp>

#include "io/output.hpp"
#include "store/readers.hpp"
#include "store/stores.hpp"

namespace keywheel::cli {
namespace {

Cluster edited(const std::string& ring, Cluster cluster,
               const std::function<void(Cluster&)>& edit) {
  try {
    edit(cluster);
    return normalized(std::move(cluster));
  } catch (const Error& error) {
    throw error.within(ring);
  }
}

void edit_store(RingStore& store, const std::function<void(Cluster&)>& edit) {
  constexpr int most_attempts = 200;
  std::minstd_rand random{std::random_device{}()};
  for (int attempt = 1;; ++attempt) {
    const Revision current = newest_of(store);
    const Cluster before = cluster_of(store, current);
    const Cluster after = publishable(before, edited(store.location(), before, edit));
    try {
      if (after != before) {
        store.publish(format_cluster(after), current);
      }
      return;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::conflict || attempt == most_attempts) {
        throw;
      }
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(random() % (20 * std::min(attempt, 25))));
  }
}

}  // namespace

StoredRing last_good(RingStore& store, const std::optional<Revision>& current) {
  try {
    if (current) {
      return {current->version, detail::followable(store, *current)};
    }
  } catch (const Error& error) {
    complain(fmt::format("warning: {}", error.what()));
  }
  for (const Revision& revision : store.history(RingStore::history_depth)) {
    try {
      return {revision.version, detail::followable(store, revision)};
    } catch (const Error&) {
      continue;
    }
  }
  return {0, {}};
}

std::shared_ptr<RingStore> writable_store(const std::string& ring) {
  if (RingReference::parse(ring).version != 0) {
    throw UsageError("an earlier version cannot be changed; leave out the @VERSION");
  }
  return open_store(ring);
}

StoredRing read_stored(const std::string& ring, Reader reader) {
  const RingReference reference = RingReference::parse(ring);
  const auto store = open_store(reference.location);
  const Revision revision = reference.revision_in(*store);
  return {revision.version, reader == Reader::client ? detail::followable(*store, revision)
                                                     : cluster_of(*store, revision)};
}

Cluster read_ring(const std::string& ring) { return RingReference::parse(ring).load(); }

bool is_shared(const std::string& ring) {
  return is_remote(ring) || (!ring.empty() && detail::has_history(ring));
}

void create_ring(const std::string& ring, bool dry_run, const Cluster& cluster, bool overwrite) {
  const auto store = writable_store(ring);
  if (!dry_run && !is_shared(ring)) {
    (overwrite ? write_cluster : create_cluster)(ring, cluster);
    return;
  }
  const std::optional<Revision> current = store->read();
  if (current && !overwrite) {
    throw Error(ErrorCode::conflict, ring + ": a ring already exists there");
  }
  const std::string text = format_cluster(
      publishable(is_shared(ring) ? last_good(*store, current).cluster : Cluster{}, cluster));
  if (dry_run) {
    detail::check_readers(*store, text, current);
  } else {
    store->publish(text, current);
  }
}

void edit_ring(const std::string& ring, bool dry_run, const std::function<void(Cluster&)>& edit) {
  if (dry_run) {
    const std::string text = format_cluster(edited(ring, read_ring(ring), edit));
    if (is_remote(ring)) {
      const auto store = open_store(RingReference::parse(ring).location);
      detail::check_readers(*store, text, store->read());
    }
  } else if (const auto store = writable_store(ring); is_shared(ring)) {
    edit_store(*store, edit);
  } else {
    edit_cluster(ring, edit);
  }
}

}  // namespace keywheel::cli
