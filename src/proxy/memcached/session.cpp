// A client that speaks memcached's text or meta protocol, and sees the pool as one memcached.

#include <unistd.h>

#include <fmt/format.h>

#include "proxy/log.hpp"
#include "proxy/memcached/gathering.hpp"
#include "proxy/memcached/shard.hpp"
#include "proxy/pool.hpp"
#include "proxy/secret.hpp"
#include "wire/memcached/rewrite.hpp"

namespace keywheel::detail::proxy {
namespace {

using Kind = memcached::ClientRequest::Kind;

/// The oldest release that has all that the proxy passes on. Clients read its digits.
constexpr std::string_view protocol_version = "1.6.13";
constexpr char binary_magic = '\x80';
constexpr std::size_t most_bytes_before_login = 4096;

class MemcachedSession final : public Session, Receiver {
 public:
  MemcachedSession(MemcachedShard& shard, Descriptor client)
      : Session(shard, std::move(client)), shard_(shard), is_logged_in_(!asks_for_login()) {
    if (!is_logged_in_) distrust();
  }

 private:
  /// The servers' password counts only with a user, as without one it is for pools of Redis.
  [[nodiscard]] bool asks_for_login() const noexcept {
    const PoolConfig& config = *shard_.view.config;
    return !config.client_password.empty() &&
           (!config.servers.user.empty() || config.has_own_client_password);
  }

  [[nodiscard]] bool is_in_dialogue() const noexcept override { return false; }

  std::size_t take(std::string_view input) override {
    std::size_t size = 0;
    try {
      if (input[0] == binary_magic) {
        log_sparingly(Level::warning,
                      "closed a client that speaks memcached's binary protocol. Turn that off: "
                      "`binary=False` in "
                      "pylibmc, OPT_BINARY_PROTOCOL in PHP, `protocol: :meta` in Dalli, "
                      "Protocol.TEXT in spymemcached");
        throw Error(ErrorCode::invalid, "the binary protocol is not served");
      }
      size = reader_.next(input, shard_.request);
      if (size == 0 && !is_logged_in_ && input.size() > most_bytes_before_login)
        throw Error(ErrorCode::limit, "a request is over 4 KiB before a login");
    } catch (const Error& error) {
      reply(fmt::format("CLIENT_ERROR {}\r\n", error.what()));
      end();
      return input.size();
    }
    // Earlier commands on keys that are moving may have steps to go.
    if (size > 0 && shard_.request.kind == Kind::flush_all && !is_idle()) {
      pause();
      return 0;
    }
    if (size > 0) is_logged_in_ ? run(shard_.request) : log_in(shard_.request);
    return size;
  }

  /// As memcached takes it: a `set` of any key to "USER PASSWORD".
  void log_in(const memcached::ClientRequest& given) {
    if (given.name != "set" || given.kind != Kind::keyed)
      return reply("CLIENT_ERROR unauthenticated\r\n");
    const PoolConfig& config = *shard_.view.config;
    const std::string_view login = given.value.substr(0, given.value.size() - 2);
    const std::string_view user = login.substr(0, login.find(' '));
    is_logged_in_ = is_same_secret(login.substr(std::min(user.size() + 1, login.size())),
                                   config.client_password) &&
                    (config.servers.user.empty() || user == config.servers.user);
    if (is_logged_in_) trust();
    if (!is_logged_in_) log_sparingly(Level::warning, "a client gave a wrong user or password");
    reply(is_logged_in_ ? "STORED\r\n" : "CLIENT_ERROR authentication failure\r\n");
  }

  void run(const memcached::ClientRequest& given) {
    Tally* tally = shard_.tally(given.name);
    if (std::ranges::any_of(
            given.keys, [](std::string_view key) { return key.starts_with(reserved_prefix); }) &&
        given.kind != Kind::answered)
      return reply(given.access.has_noreply
                       ? ""
                       : "CLIENT_ERROR keys that begin with __keywheel__: are keywheel's\r\n",
                   tally);
    switch (given.kind) {
      case Kind::answered:
        return reply(given.text, tally);
      case Kind::version:
        return reply(fmt::format("VERSION {}\r\n", protocol_version), tally);
      case Kind::stats:
        return reply(
            fmt::format("STAT pid {}\r\nSTAT time {}\r\nSTAT version {}\r\nSTAT curr_connections "
                        "{}\r\nEND\r\n",
                        ::getpid(), std::time(nullptr), protocol_version, shard_.pool.clients()),
            tally);
      case Kind::quit:
        return end();
      default:
        if (is_open() || given.kind != Kind::retrieval) forward(given, tally);
    }
  }

  void forward(const memcached::ClientRequest& given, Tally* tally) {
    const std::string_view keys =
        given.keys.empty() ? std::string_view()
                           : std::string_view(given.keys.front().begin(), given.keys.back().end());
    Request& request =
        begin(tally, {given.text, given.value, keys},
              static_cast<std::uint32_t>(std::max<std::size_t>(given.keys.size(), 1)));
    request.bytes.remove_suffix(keys.size());
    request.set_keys(given.keys, keys, request.bytes.size());
    request.access = given.access;
    request.traits.writes = given.writes;
    request.sender = reinterpret_cast<std::uintptr_t>(this);
    request.receiver = this;
    if (given.kind == Kind::flush_all) {
      shard_.delayed_flush.note(given);
      return flush_every_server(*this, shard_.upstream, request);
    }
    if (given.keys.size() == 1) return shard_.upstream.submit(request);
    shard_.stats.fragments += given.keys.size();
    retrieve_many(*this, shard_.upstream, request);
  }

  void finished(Call& call, Outcome outcome, std::string_view text) override {
    auto& request = static_cast<Request&>(call);
    const bool is_answered = outcome == Outcome::answered;
    note_value(text.size());
    if (call.access.kind == memcached::Access::Kind::retrieval)
      return finish(request, is_answered ? text : "", !is_answered, "END\r\n");
    if (is_answered) return finish(request, text, memcached::is_error(text));
    // A client that has said noreply would take an error for the reply to its next request.
    if (request.access.has_noreply) return finish(request, true);
    finish(request,
           call.bytes.starts_with("mg ") ? memcached::miss_for(call.bytes)
                                         : memcached_failure(outcome, text),
           true);
  }

  void reply(std::string_view text, Tally* tally = nullptr) {
    finish(begin(tally), text, memcached::is_error(text));
  }

  MemcachedShard& shard_;
  bool is_logged_in_;
  memcached::RequestReader reader_;
};

}  // namespace

std::unique_ptr<Session> MemcachedShard::welcome(Descriptor client) {
  return std::make_unique<MemcachedSession>(*this, std::move(client));
}

}  // namespace keywheel::detail::proxy
