#include "move/redis_preflight.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/core.h>

namespace keywheel::detail {
namespace {

[[noreturn]] void refuse(const std::string& server, const std::string& cause) {
  throw Error(ErrorCode::invalid, server + ": " + cause);
}

void check_kind(const std::string& server, const ServerInfo& info, bool guarded) {
  if (info.number("redis_version") < 7) refuse(server, "it is not Redis 7.0 or later, or Valkey");
  if (info.number("cluster_enabled") != 0)
    refuse(server, "it is a Redis Cluster node, and Redis Cluster moves its own keys");
  if (info.text("role") != "master") refuse(server, "it is a replica; give its primary's address");
  const std::string_view policy = info.text("maxmemory_policy");
  if (guarded && info.number("maxmemory") > 0 && policy.starts_with("allkeys")) {
    refuse(server, fmt::format("its maxmemory-policy, {}, could evict the keys that guard it; use "
                               "noeviction or a volatile one",
                               policy));
  }
}

/// Expiry travels as a time of day, so that a copy that is delayed does not outlive its original.
void check_clocks(Links& links, const std::vector<std::string>& servers) {
  using Seconds = std::chrono::duration<double>;
  const auto now = [] {
    return Seconds(std::chrono::system_clock::now().time_since_epoch()).count();
  };
  // Each server's offset from this machine lies between two bounds.
  std::pair<double, std::string> latest{-HUGE_VAL, ""};
  std::pair<double, std::string> earliest{HUGE_VAL, ""};
  for (const std::string& server : servers) {
    const double sent = now();
    const double seconds = static_cast<double>(time_on(links, server)) / 1000;
    latest = std::max(latest, {seconds - now(), server});
    earliest = std::min(earliest, {seconds - sent, server});
  }
  if (latest.first - earliest.first > 1) {
    refuse(latest.second, fmt::format("its clock is {:.1f} s ahead of {}'s, which would change "
                                      "when keys expire; set them right",
                                      latest.first - earliest.first, earliest.second));
  }
}

constexpr std::string_view dump_probe = R"(#!lua flags=allow-oom
redis.call('SET', ARGV[1], 'probe')
local payload = redis.call('DUMP', ARGV[1])
redis.call('DEL', ARGV[1])
return payload)";

constexpr std::string_view restore_probe = R"(#!lua flags=allow-oom
redis.call('RESTORE', ARGV[1], 0, ARGV[2], 'REPLACE')
return redis.call('DEL', ARGV[1]))";

constexpr std::string_view probe_key = "__keywheel__:probe";

}  // namespace

void check_servers(Links& links, const Change& change, bool guarded) {
  std::map<std::string, std::string> by_run;
  for (const std::string& server : change.servers()) {
    const ServerInfo info = ServerInfo::of(links, server);
    check_kind(server, info, guarded);
    const auto [other, is_new] = by_run.emplace(info.text("run_id"), server);
    if (!is_new)
      refuse(server,
             "it is the same server as " + other->second +
                 "; one server under two names would lose its keys, so use one address for it");
  }
  check_clocks(links, change.servers());
}

void check_payloads(Links& links, const Change& change) {
  std::set<std::pair<std::string, std::string>> tried;
  for (const auto& flow : change.flows()) {
    const std::string& source = flow.first;
    const std::string payload =
        retrying(links, [&] {
          return links.to(source).call({"EVAL", dump_probe, "0", probe_key});
        }).text;
    for (const auto& entry : flow.second) {
      const std::string& target = entry.first;
      if (!tried.emplace(target, payload).second) continue;
      try {
        retrying(links, [&] {
          return links.to(target).call({"EVAL", restore_probe, "0", probe_key, payload});
        });
      } catch (const Error& error) {
        if (error.code() != ErrorCode::server) throw;
        refuse(target, fmt::format("it cannot restore what {} dumps ({})", source, error.what()));
      }
    }
  }
}

}  // namespace keywheel::detail
