#include "move/memcached/backend.hpp"

#include "move/memcached/copier.hpp"
#include "move/memcached/preflight.hpp"

namespace keywheel::detail::memcached {
namespace {

constexpr std::size_t most_batch_keys = 1000;

/// An item takes a whole chunk, and by default each size of chunk is a quarter above the last.
std::uint64_t in_chunks(std::uint64_t bytes) { return bytes + bytes / 8; }

class MemcachedFleet final : public Fleet {
 public:
  MemcachedFleet(const ServerOptions& options, Copier::OnWrites on_writes)
      : servers_(options), on_writes_(std::move(on_writes)) {}

  void inspect(const Change& change) override {
    check_seem_distinct(servers_, change);
    check_servers(servers_, change);
  }

  void preflight(const Change& change) override {
    check_distinct(servers_, change);
    check_servers(servers_, change);
  }

  std::uint64_t key_count(const std::string& server) override {
    return servers_.to(server).stats().number("curr_items");
  }

  Memory memory(const std::string& server) override {
    const Stats stats = servers_.to(server).stats();
    return {in_chunks(stats.number("bytes")), stats.number("limit_maxbytes"),
            stats.number("evictions")};
  }

  void list(const std::string& server, const Visit& visit) override {
    servers_.to(server).list([&](Words keys) { visit(0, keys); });
  }

  std::vector<std::int64_t> time_left(const std::string& address, int, Words keys) override {
    Server& server = servers_.to(address);
    std::vector<std::int64_t> times;
    server.ask_each("mg", keys, "t s u", [&](std::string_view, std::string_view line) {
      const MetaReply reply = server.checked(line);
      const std::int64_t seconds = std::min<std::int64_t>(reply.time_left, UINT32_MAX);
      const std::int64_t time = seconds < 0 ? forever : seconds * 1000;
      times.push_back(reply.code == MetaReply::Code::missing || reply.is_void() ? absent : time);
    });
    return times;
  }

  std::vector<std::uint64_t> sizes(const std::string& server, int, Words keys) override {
    std::vector<std::uint64_t> sizes = servers_.to(server).sizes(keys);
    for (std::uint64_t& size : sizes) size = in_chunks(size);
    return sizes;
  }

  std::uint64_t erase(const std::string& server, int, Words keys) override {
    return servers_.to(server).erase(keys);
  }

  std::string copy(Run& run, const Change& change, const std::string& source,
                   KeySpool& leaving) override {
    Copier copier(run, change, servers_.to(source), servers_, on_writes_);
    leaving.for_each(run.batch_keys(most_batch_keys), [&](int, Words keys) {
      run.pace(keys.size());
      copier.copy(keys);
      run.looked_at(keys.size());
    });
    return std::to_string(copier.highest_cas());
  }

  bool unwritten(Run& run, const std::string& source, KeySpool& leaving,
                 const std::string& witness) override {
    std::uint64_t copied = 0;
    std::from_chars(witness.data(), witness.data() + witness.size(), copied);
    Server& server = servers_.to(source);
    std::uint64_t highest = 0;
    leaving.for_each(most_batch_keys, [&](int, Words keys) {
      server.ask_each("mg", keys, "c u", [&](std::string_view, std::string_view line) {
        highest = std::max(highest, server.checked(line).cas);
      });
      run.looked_at(keys.size());
    });
    return highest <= copied;
  }

  WriteCount write_count(const std::string& server) override {
    const Stats stats = servers_.to(server).stats();
    WriteCount count{stats.boot()};
    // cmd_set takes in add, replace, append, prepend and cas. A delete that misses on a target
    // matters too, since the copy would undo it.
    for (const std::string_view name : {"cmd_set", "cmd_flush", "delete_hits", "delete_misses",
                                        "incr_hits", "decr_hits", "touch_hits"}) {
      count.writes += stats.number(name);
    }
    return count;
  }

  std::optional<std::string> read_marker(const std::string& server) override {
    return servers_.to(server).get(marker_key);
  }

  void write_marker(const std::string& server, std::string_view text) override {
    servers_.to(server).set(marker_key, text);
    on_writes_(server, 1);
  }

 private:
  Servers servers_;
  Copier::OnWrites on_writes_;
};

class MemcachedBackend final : public Backend {
 public:
  explicit MemcachedBackend(ServerOptions options) : options_(std::move(options)) {}

  std::unique_ptr<Fleet> connect() override {
    return std::make_unique<MemcachedFleet>(options_,
                                            [this](const std::string& server, std::uint64_t count) {
                                              const std::lock_guard lock(mutex_);
                                              own_writes_[server] += count;
                                            });
  }

  [[nodiscard]] std::uint64_t own_writes(const std::string& server) const override {
    const std::lock_guard lock(mutex_);
    const auto found = own_writes_.find(server);
    return found == own_writes_.end() ? 0 : found->second;
  }

  [[nodiscard]] std::uint64_t writes_per_marker() const noexcept override { return 1; }

 private:
  ServerOptions options_;
  mutable std::mutex mutex_;
  std::map<std::string, std::uint64_t> own_writes_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const ServerOptions& options) {
  return std::make_unique<MemcachedBackend>(options);
}

}  // namespace keywheel::detail::memcached
