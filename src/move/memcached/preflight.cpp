#include "move/memcached/preflight.hpp"

#include <algorithm>

#include <fmt/core.h>

#include <keywheel/error.hpp>

#include "core/text.hpp"

namespace keywheel::detail::memcached {
namespace {

[[noreturn]] void refuse(const std::string& server, const std::string& cause) {
  throw Error(ErrorCode::invalid, server + ": " + cause);
}

void check_item_sizes(Server& source, const Change& change,
                      const std::map<std::string, std::uint64_t>& limits) {
  source.list([&](Words keys) {
    std::vector<std::string_view> leaving;
    for (const std::string_view key : keys) {
      if (change.role(source.address(), key) == Change::Role::leaves) leaving.push_back(key);
    }
    const std::vector<std::uint64_t> sizes = source.sizes(leaving);
    for (std::size_t i = 0; i < leaving.size(); ++i) {
      const std::string& target = change.target(leaving[i]);
      if (sizes[i] <= limits.at(target)) continue;
      refuse(target, fmt::format("the key {} takes {} bytes, over its item size limit of {}; raise "
                                 "the limit (-I)",
                                 detail::quoted(leaving[i]), sizes[i], limits.at(target)));
    }
  });
}

}  // namespace

void check_servers(Servers& servers, const Change& change) {
  const std::vector<std::string> sources = change.sources();
  std::map<std::string, std::uint64_t> limits;
  for (const std::string& server : change.servers()) {
    const Stats settings = servers.to(server).stats("settings");
    if (settings.text("dump_enabled") == "no" || settings.text("lru_crawler") == "no")
      refuse(server, "it cannot list its keys; start it without -X and no_lru_crawler");
    if (settings.text("cas_enabled") == "no" && std::ranges::count(sources, server) > 0)
      refuse(server, "it has no CAS ids (-C), which are how later writes to old copies are seen");
    limits[server] = settings.number("item_size_max");
  }
  const std::vector<std::string> targets = change.targets();
  for (const std::string& source : sources) {
    const auto is_stricter = [&](const auto& target) { return limits[target] < limits[source]; };
    if (std::ranges::any_of(targets, is_stricter))
      check_item_sizes(servers.to(source), change, limits);
  }
}

void check_distinct(Servers& servers, const Change& change) {
  constexpr std::string_view probe_key = "__keywheel__:probe";
  const std::vector<std::string> all = change.servers();
  for (const std::string& server : all) servers.to(server).set(probe_key, server);
  std::map<std::string, std::string> found;
  for (const std::string& server : all)
    found[server] = servers.to(server).get(probe_key).value_or(server);
  for (const std::string& server : all) servers.to(server).erase(std::array{probe_key});
  for (const auto& [server, other] : found) {
    if (other == server) continue;
    refuse(server, "it is the same server as " + other +
                       "; one server under two names would lose its keys, so use one address");
  }
}

void check_seem_distinct(Servers& servers, const Change& change) {
  std::map<std::pair<std::string, decltype(Stats::fields)>, std::string> seen;
  for (const std::string& address : change.servers()) {
    Server& server = servers.to(address);
    const auto [other, is_new] =
        seen.try_emplace({server.stats().boot(), server.stats("settings").fields}, address);
    if (!is_new) refuse(address, "it seems to be the same server as " + other->second);
  }
}

}  // namespace keywheel::detail::memcached
