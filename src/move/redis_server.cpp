#include "move/redis_server.hpp"

#include <algorithm>

namespace keywheel::detail {
namespace {

std::uint64_t leading_number(std::string_view text) {
  std::uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

}  // namespace

ServerInfo::ServerInfo(std::string_view text) {
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const std::size_t colon = line.find(':');
    if (colon != std::string_view::npos)
      fields_.emplace(line.substr(0, colon), line.substr(colon + 1));
  }
}

ServerInfo ServerInfo::of(Links& links, const std::string& server, std::string_view section) {
  return ServerInfo(retrying(links, [&] { return links.to(server).call({"INFO", section}); }).text);
}

std::string_view ServerInfo::text(std::string_view field) const noexcept {
  const auto found = fields_.find(field);
  return found == fields_.end() ? std::string_view() : found->second;
}

std::uint64_t ServerInfo::number(std::string_view field) const noexcept {
  return leading_number(text(field));
}

std::map<int, std::uint64_t> ServerInfo::databases() const {
  constexpr std::string_view keys = "keys=";
  std::map<int, std::uint64_t> databases;
  for (const auto& [name, value] : fields_) {
    if (!name.starts_with("db") || !value.starts_with(keys)) continue;
    databases[static_cast<int>(leading_number(name.substr(2)))] =
        leading_number(value.substr(keys.size()));
  }
  return databases;
}

std::int64_t time_on(Links& links, const std::string& server) {
  const RedisReply time = retrying(links, [&] { return links.to(server).call({"TIME"}); });
  return std::stoll(time.items.at(0).text) * 1000 + std::stoll(time.items.at(1).text) / 1000;
}

std::uint64_t count_keys(Links& links, const std::vector<std::string>& servers) {
  std::uint64_t total = 0;
  for (const std::string& server : servers) {
    for (const auto& [database, keys] : ServerInfo::of(links, server).databases()) total += keys;
  }
  return total;
}

void scan_keys(Links& links, const std::string& server,
               const std::function<void(int, Words)>& visit, std::string_view set) {
  const ServerInfo before = ServerInfo::of(links, server);
  for (const auto& entry : before.databases()) {
    const int database = entry.first;
    std::string cursor = "0";
    do {
      const RedisReply page = retrying(links, [&] {
        constexpr std::string_view count = "500";
        Link& link = links.to(server, database);
        return set.empty() ? link.call({"SCAN", cursor, "COUNT", count})
                           : link.call({"SSCAN", set, cursor, "COUNT", count});
      });
      if (page.items.size() != 2)
        throw Error(ErrorCode::unavailable, server + ": the listing of its keys is malformed");
      cursor = page.items[0].text;
      std::vector<std::string_view> keys;
      keys.reserve(page.items[1].items.size());
      for (const RedisReply& key : page.items[1].items) keys.emplace_back(key.text);
      visit(database, keys);
    } while (cursor != "0");
  }
  if (ServerInfo::of(links, server).text("run_id") != before.text("run_id")) {
    throw Error(
        ErrorCode::unavailable,
        server + ": it restarted, so the listing of its keys was cut off; run the command again");
  }
}

}  // namespace keywheel::detail
