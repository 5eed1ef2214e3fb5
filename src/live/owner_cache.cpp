#include "live/owner_cache.hpp"

#include <utility>

#include "hash/xxh3.hpp"

namespace keywheel::detail {

std::size_t OwnerCache::Hash::operator()(const Key& key) const {
  return static_cast<std::size_t>(xxh3(key.bytes));
}

std::optional<std::size_t> OwnerCache::find(Key key) {
  const auto found = index_.find(key);
  if (found == index_.end()) return {};
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->owner;
}

void OwnerCache::insert(Key key, std::size_t owner) {
  // The entry is made ready aside, so that running out of memory leaves the list and map in step.
  std::list<Entry> aside;
  if (entries_.size() < capacity_) {
    aside.push_back({std::string(key.bytes), key.is_utf16, owner});
    index_.emplace(aside.front().key(), aside.begin());
  } else {
    aside.splice(aside.begin(), entries_, std::prev(entries_.end()));
    Entry& entry = aside.front();
    auto slot = index_.extract(entry.key());
    entry.bytes = key.bytes;
    entry.is_utf16 = key.is_utf16;
    entry.owner = owner;
    slot.key() = entry.key();
    index_.insert(std::move(slot));
  }
  entries_.splice(entries_.begin(), aside);
}

}  // namespace keywheel::detail
