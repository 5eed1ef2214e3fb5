#include "move/listing.hpp"

namespace keywheel::detail {

Listing list_keys(const Move& move, const std::vector<std::string>& servers, bool measured) {
  const Change& change = move.change;
  const std::size_t lists = move.sightings().size();
  std::uint64_t total = 0;
  Listing listing;
  for (const std::string& server : servers) {
    total += move.state(server).keys;
    listing.owned[server] = 0;
  }
  move.run.begin("list", total);
  FlowCollector leaving;
  FlowCollector arrived;
  FlowCollector strays;
  FlowCollector unnamed;
  move.run.for_each(servers, [&](const std::string& server) {
    const std::unique_ptr<Servers> links = move.connect();
    std::map<FlowCollector*, KeyLists> found;
    std::uint64_t owned = 0;
    std::vector<Entry> moving;
    std::vector<KeyList*> places;
    const auto list_of = [&](FlowCollector& kind, const std::string& other) {
      return &found[&kind].try_emplace(other, lists).first->second;
    };
    const auto sort_out = [&](int database, std::span<Entry> entries) {
      moving.clear();
      places.clear();
      for (const Entry& entry : entries) {
        if (entry.key.starts_with(reserved_prefix)) continue;
        const std::string& source = change.source(entry.key);
        const std::string& target = change.target(entry.key);
        const bool is_source = source == server;
        owned += is_source ? 1 : 0;
        if (is_source && target == server) continue;
        if (!links->can_name(entry.key)) {
          list_of(unnamed, source)->add(database, entry);
        } else if (!is_source && target != server) {
          list_of(strays, source)->add(database, entry);
        } else {
          moving.push_back(entry);
          places.push_back(is_source ? list_of(leaving, target) : list_of(arrived, source));
        }
      }
      if (measured) links->measure(server, database, moving);
      for (std::size_t i = 0; i < moving.size(); ++i) {
        if (!measured || moving[i].size > 0) places[i]->add(database, moving[i]);
      }
      move.run.looked_at(entries.size());
    };
    links->list(server, sort_out, UINT64_MAX);
    for (auto& [kind, its_lists] : found) kind->add(server, std::move(its_lists));
    listing.owned.at(server) = owned;
  });
  listing.leaving = leaving.take();
  listing.arrived = arrived.take();
  listing.strays = strays.take();
  listing.unnamed = unnamed.take();
  return listing;
}

void refresh_listing(const Move& move, Listing& listing) {
  std::vector<std::string> written;
  for (const auto servers = move.connect(); const std::string& source : move.sources) {
    if (!listing.owned.contains(source) || !move.is_quiet(*servers, source))
      written.push_back(source);
    servers->forget(source);
  }
  move.watch(written);
  Listing fresh = list_keys(move, written, /*measured=*/true);
  for (Flows Listing::* kind : {&Listing::leaving, &Listing::strays, &Listing::unnamed}) {
    for (const std::string& source : written) (listing.*kind).erase(source);
    (listing.*kind).merge(fresh.*kind);
  }
}

void report_strays(Run& run, const Flows& keys, const std::string& cause) {
  for (const auto& held : keys) {
    for (const auto& [other, list] : held.second) {
      list.for_each([&](int database, std::span<Entry> entries) {
        for (const Entry& entry : entries)
          run.stray({held.first, database, std::string(entry.key), cause});
      });
    }
  }
}

void report_strays(Run& run, const Listing& listing) {
  report_strays(run, listing.unnamed,
                "it cannot be moved, as memcached's text protocol cannot name a key of over 186 "
                "bytes that holds a space or a line end");
  report_strays(run, listing.strays);
}

Flows lacking_on_other(const Move& move, const Flows& flows) {
  FlowCollector lacking;
  move.for_each_flow(flows, [&](Servers& servers, const std::string& holder,
                                const std::string& other, const KeyList& keys) {
    if (move.is_left_out(other)) return lacking.add(holder, other, keys);
    KeyList found;
    keys.for_each([&](int database, std::span<Entry> entries) {
      const std::vector<bool> held = servers.holds(other, database, keys_of(entries));
      for (std::size_t i = 0; i < entries.size(); ++i) {
        if (!held[i]) found.add(database, entries[i]);
      }
      move.run.looked_at(0);
    });
    lacking.add(holder, other, std::move(found));
  });
  return lacking.take();
}

void erase_keys(const Move& move, const Flows& flows) {
  move.run.begin("delete", count_keys(flows));
  move.for_each_flow(flows, [&](Servers& servers, const std::string& holder, const std::string&,
                                const KeyList& keys) {
    keys.for_each([&](int database, std::span<Entry> entries) {
      move.run.paced(entries, [&](std::span<Entry> batch) {
        move.run.deleted(servers.erase(holder, database, keys_of(batch)));
      });
    });
  });
}

}  // namespace keywheel::detail
