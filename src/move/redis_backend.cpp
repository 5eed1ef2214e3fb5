#include "move/redis_backend.hpp"

#include <algorithm>
#include <set>
#include <unordered_set>
#include <utility>

#include "move/redis_copy.hpp"
#include "move/redis_payload.hpp"
#include "move/redis_preflight.hpp"

namespace keywheel::detail {
namespace {

/// SCAN repeats keys when the table shrinks, and only those just behind its cursor.
class RecentKeys {
 public:
  bool is_new(int database, std::string_view key) {
    constexpr std::size_t generation = 4096;
    if (database != database_) *this = {};
    database_ = database;
    if (newer_.size() == generation) older_ = std::exchange(newer_, {});
    std::string owned(key);
    return !older_.contains(owned) && newer_.insert(std::move(owned)).second;
  }

 private:
  int database_ = 0;
  std::unordered_set<std::string> newer_;
  std::unordered_set<std::string> older_;
};

/// `commands` is the reply to COMMAND, or one command's subcommands. What a script calls is counted
/// under its own name, so scripts need no entry.
void add_write_commands(const RedisReply& commands, std::set<std::string>& names) {
  constexpr std::size_t flags = 2;
  constexpr std::size_t subcommands = 9;
  for (const RedisReply& command : commands.items) {
    if (command.items.size() <= subcommands) continue;
    if (std::ranges::count(command.items[flags].items, "write", &RedisReply::text) > 0)
      names.insert(command.items[0].text);
    add_write_commands(command.items[subcommands], names);
  }
}

class RedisFleet final : public Fleet {
 public:
  RedisFleet(const ServerOptions& options, bool guarded) : links_(options), guarded_(guarded) {}

  void inspect(const Change& change) override { check_servers(links_, change, guarded_); }

  void preflight(const Change& change) override {
    inspect(change);
    check_payloads(links_, change);
  }

  std::uint64_t key_count(const std::string& server) override {
    return count_keys(links_, {server});
  }

  Memory memory(const std::string& server) override {
    const ServerInfo info = ServerInfo::of(links_, server);
    return {info.number("used_memory"), info.number("maxmemory"), info.number("evicted_keys")};
  }

  void list(const std::string& server, const Visit& visit) override {
    RecentKeys recent;
    scan_keys(links_, server, [&](int database, Words keys) {
      std::vector<std::string_view> fresh;
      for (const std::string_view key : keys) {
        if (recent.is_new(database, key)) fresh.push_back(key);
      }
      visit(database, fresh);
    });
  }

  std::vector<std::int64_t> time_left(const std::string& server, int database,
                                      Words keys) override {
    return ask_each(server, database, {"PTTL"}, keys);
  }

  std::vector<std::uint64_t> sizes(const std::string& server, int database, Words keys) override {
    // MEMORY USAGE leaves out the key's share of the table of keys, and its entry in the table of
    // expiry times. For small keys those add more than half.
    constexpr std::uint64_t table_bytes = 12;
    constexpr std::uint64_t expiry_bytes = 24 + table_bytes;
    const std::vector<std::int64_t> usage = ask_each(server, database, {"MEMORY", "USAGE"}, keys);
    const std::vector<std::int64_t> times = time_left(server, database, keys);
    std::vector<std::uint64_t> bytes(usage.begin(), usage.end());
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      if (bytes[i] > 0) bytes[i] += table_bytes + (times[i] >= 0 ? expiry_bytes : 0);
    }
    return bytes;
  }

  std::uint64_t erase(const std::string& server, int database, Words keys) override {
    return call(server, database, {"UNLINK"}, keys).integer;
  }

  std::string copy(Run& run, const Change& change, const std::string& source,
                   KeySpool& leaving) override {
    return copy_redis_keys(run, links_, change, source, leaving);
  }

  bool unwritten(Run& run, const std::string& source, KeySpool& leaving,
                 const std::string& witness) override {
    return redis_keys_unwritten(run, links_, source, leaving, witness);
  }

  WriteCount write_count(const std::string& server) override {
    std::set<std::string> names;
    add_write_commands(call(server, 0, {"COMMAND"}), names);
    names.erase("restore");
    const ServerInfo stats = ServerInfo::of(links_, server, "commandstats");
    WriteCount count{std::string(ServerInfo::of(links_, server).text("run_id"))};
    for (const std::string& name : names) {
      constexpr std::string_view label = "calls=";
      const std::string_view line = stats.text("cmdstat_" + name);
      std::uint64_t calls = 0;
      if (line.starts_with(label))
        std::from_chars(line.data() + label.size(), line.data() + line.size(), calls);
      count.writes += calls;
    }
    return count;
  }

  std::optional<std::string> read_marker(const std::string& server) override {
    RedisReply reply = call(server, 0, {"GET", marker_key});
    if (reply.kind == RedisReply::Kind::nil) return std::nullopt;
    return std::move(reply.text);
  }

  void write_marker(const std::string& server, std::string_view text) override {
    // RESTORE, because it is not counted; in a script, because a source may be full.
    constexpr std::string_view script = R"(#!lua flags=allow-oom
return redis.call('RESTORE', KEYS[1], 0, ARGV[1], 'REPLACE'))";
    call(server, 0, {"EVAL", script, "1", marker_key, string_payload(text)});
  }

 private:
  RedisReply call(const std::string& server, int database,
                  std::initializer_list<std::string_view> words, Words rest = {}) {
    return retrying(links_, [&] { return links_.to(server, database).call(words, rest); });
  }

  /// Runs the command on each key, pipelined. Nil is 0.
  std::vector<std::int64_t> ask_each(const std::string& server, int database,
                                     std::initializer_list<std::string_view> words, Words keys) {
    std::string commands;
    for (const std::string_view& key : keys) append_command(commands, words, Words(&key, 1));
    return retrying(links_, [&] {
      Link& link = links_.to(server, database);
      link.send(commands);
      std::vector<std::int64_t> answers(keys.size());
      for (std::int64_t& answer : answers) answer = link.checked(link.receive()).integer;
      return answers;
    });
  }

  Links links_;
  bool guarded_;
};

class RedisBackend final : public Backend {
 public:
  RedisBackend(ServerOptions options, bool guarded)
      : options_(std::move(options)), guarded_(guarded) {}

  std::unique_ptr<Fleet> connect() override {
    return std::make_unique<RedisFleet>(options_, guarded_);
  }
  [[nodiscard]] std::uint64_t own_writes(const std::string&) const override { return 0; }
  [[nodiscard]] std::uint64_t writes_per_marker() const noexcept override { return 0; }

 private:
  ServerOptions options_;
  bool guarded_;
};

}  // namespace

std::unique_ptr<Backend> make_redis_backend(const ServerOptions& options, bool guarded) {
  return std::make_unique<RedisBackend>(options, guarded);
}

}  // namespace keywheel::detail
