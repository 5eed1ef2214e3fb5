#include "move/redis_copy.hpp"

#include <algorithm>

#include "hash/xxh3.hpp"
#include "move/batch_size.hpp"
#include "move/key_digest.hpp"
#include "move/redis_payload.hpp"
#include "move/redis_server.hpp"

namespace keywheel::detail {
namespace {

struct Dump {
  std::string_view key;
  std::string payload;
  /// Unix milliseconds; negative for none.
  std::int64_t expiry;
};

/// Leaves out keys that are gone.
std::vector<Dump> dump(Link& link, Words keys) {
  std::string commands;
  for (const std::string_view key : keys) {
    append_command(commands, {"DUMP", key});
    append_command(commands, {"PEXPIRETIME", key});
  }
  link.send(commands);
  std::vector<Dump> dumps;
  for (const std::string_view key : keys) {
    RedisReply payload = link.checked(link.receive());
    const std::int64_t expiry = link.checked(link.receive()).integer;
    if (payload.kind != RedisReply::Kind::nil && expiry != Fleet::absent)
      dumps.push_back({key, std::move(payload.text), expiry});
  }
  return dumps;
}

/// PFCOUNT, a read, caches its answer in a HyperLogLog's header, so that part is left out.
std::uint64_t value_hash(Links& links, const std::string& source, int database, const Dump& item) {
  constexpr std::string_view magic = "HYLL";
  constexpr std::size_t header_bytes = 16;
  const std::string_view head = std::string_view(item.payload).substr(0, 20);
  if (head.starts_with('\0') && head.find(magic) != std::string_view::npos) {
    const std::string value =
        retrying(links, [&] { return links.to(source, database).call({"GET", item.key}); }).text;
    if (value.starts_with(magic) && value.size() > header_bytes)
      return xxh3(std::string_view(value).substr(header_bytes));
  }
  return payload_hash(item.payload);
}

/// Adds the keys to `digest`, and visits them in batches.
void for_each_dump(Run& run, Links& links, const std::string& source, KeySpool& leaving,
                   KeyDigest& digest,
                   const std::function<void(int database, const std::vector<Dump>&)>& visit) {
  BatchSize size;
  leaving.for_each(BatchSize::most_keys, [&](int database, Words keys) {
    while (!keys.empty()) {
      const Words batch = keys.first(std::min(keys.size(), run.batch_keys(size.keys())));
      const std::vector<Dump> dumps =
          retrying(links, [&] { return dump(links.to(source, database), batch); });
      std::size_t bytes = 0;
      for (const Dump& item : dumps) {
        digest.add(database, item.key, value_hash(links, source, database, item), item.expiry);
        bytes += item.payload.size();
      }
      visit(database, dumps);
      run.looked_at(batch.size());
      size.learn(batch.size(), bytes);
      keys = keys.subspan(batch.size());
    }
  });
}

std::vector<RedisReply> restore(Link& link, const std::vector<const Dump*>& dumps) {
  std::string commands;
  for (const Dump* item : dumps) {
    const std::string expiry = std::to_string(std::max<std::int64_t>(item->expiry, 0));
    append_command(commands, {"RESTORE", item->key, expiry, item->payload, "ABSTTL"});
  }
  link.send(commands);
  std::vector<RedisReply> replies(dumps.size());
  for (RedisReply& reply : replies) reply = link.receive();
  return replies;
}

}  // namespace

std::string copy_redis_keys(Run& run, Links& links, const Change& change, const std::string& source,
                            KeySpool& leaving) {
  const auto restore_on = [&](const std::string& target, int database,
                              const std::vector<const Dump*>& dumps) {
    const std::vector<RedisReply> replies =
        retrying(links, [&] { return restore(links.to(target, database), dumps); });
    for (std::size_t i = 0; i < dumps.size(); ++i) {
      // A key that is there is an earlier attempt's copy, or else the write counts will tell.
      if (!replies[i].failed()) {
        run.copied(1, dumps[i]->payload.size());
      } else if (!replies[i].text.starts_with("BUSYKEY")) {
        run.failed({source, database, std::string(dumps[i]->key), target + ": " + replies[i].text});
      }
    }
  };
  KeyDigest digest(time_on(links, source));
  for_each_dump(run, links, source, leaving, digest, [&](int database, const auto& dumps) {
    run.pace(dumps.size());
    std::map<std::string, std::vector<const Dump*>> by_target;
    for (const Dump& item : dumps) by_target[change.target(item.key)].push_back(&item);
    for (const auto& [target, its_dumps] : by_target) restore_on(target, database, its_dumps);
  });
  return digest.text();
}

bool redis_keys_unwritten(Run& run, Links& links, const std::string& source, KeySpool& leaving,
                          const std::string& witness) {
  const std::optional<KeyDigest> copied = KeyDigest::parse(witness);
  if (!copied) return false;
  KeyDigest found(copied->origin());
  for_each_dump(run, links, source, leaving, found, [](int, const auto&) {});
  return copied->explains(found, time_on(links, source));
}

}  // namespace keywheel::detail
