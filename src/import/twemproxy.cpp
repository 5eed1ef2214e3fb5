// A slip in the YAML can run `redis_auth` into a neighbouring key or value, so messages quote only
// text that is a single word.

#include <algorithm>
#include <array>
#include <set>

#include <fmt/format.h>
#include <keywheel/import.hpp>

#include "core/text.hpp"
#include "import/config_text.hpp"
#include "import/server_set.hpp"
#include "import/twemproxy_pool.hpp"

namespace keywheel {
namespace detail {
namespace {

using Kind = YamlValue::Kind;
constexpr auto npos = std::string_view::npos;

// From `data` on, they are keywheel's own.
constexpr auto pool_settings = std::to_array<std::string_view>({"listen",
                                                                "hash",
                                                                "hash_tag",
                                                                "distribution",
                                                                "timeout",
                                                                "backlog",
                                                                "client_connections",
                                                                "redis",
                                                                "tcpkeepalive",
                                                                "reuseport",
                                                                "redis_auth",
                                                                "redis_db",
                                                                "preconnect",
                                                                "auto_eject_hosts",
                                                                "server_connections",
                                                                "server_retry_timeout",
                                                                "server_failure_limit",
                                                                "servers",
                                                                "data",
                                                                "ring",
                                                                "ring_cache",
                                                                "client_auth",
                                                                "tls_cert",
                                                                "tls_key",
                                                                "tls_ca"});

bool is_word(const YamlValue& value) {
  return value.kind == Kind::scalar && value.text.find_first_of(" \t\n:=") == npos;
}

bool is_pool_setting(std::string_view name) {
  return std::find(pool_settings.begin(), pool_settings.end(), name) != pool_settings.end();
}

/// How many of a mapping's entries satisfy `test(key, value)`. Unlike entries_of, it refuses none.
template <class Test>
std::size_t count_entries(const YamlValue& mapping, const Test& test) {
  if (mapping.kind != Kind::mapping) return 0;
  std::size_t count = 0;
  for (std::size_t i = 0; i + 1 < mapping.children.size(); i += 2)
    count += test(mapping.children[i]->text, *mapping.children[i + 1]) ? 1 : 0;
  return count;
}

bool is_nested(const YamlValue* value) { return value->kind == Kind::mapping; }

std::size_t settings_in(const YamlValue& mapping) {
  return count_entries(mapping, [](std::string_view name, const YamlValue& value) {
    return name == "<<" || (is_pool_setting(name) && !is_nested(&value));
  });
}

/// Kubernetes manifests and Compose files may hold any setting's name. A pool may be named
/// `services`, but holds no mappings.
bool is_manifest(const YamlValue& root) {
  return count_entries(root, [](std::string_view name, const YamlValue& value) {
           if (name == "apiVersion") return value.kind == Kind::scalar;
           return name == "services" && is_nested(&value) && settings_in(value) == 0;
         }) > 0;
}

/// Other tools have `listen` and `servers` too, but among settings of their own, or with a mapping
/// for each server.
bool looks_like_pool(const YamlValue& mapping, bool counts_servers) {
  const auto is_mark = [&](std::string_view name, const YamlValue& value) {
    if (name == "servers") {
      return counts_servers && !is_nested(&value) &&
             std::none_of(value.children.begin(), value.children.end(), is_nested);
    }
    return value.kind == Kind::scalar &&
           (name == "listen" || name == "hash" || name == "distribution" || name == "ring");
  };
  const std::size_t entries = mapping.children.size() / 2;
  return count_entries(mapping, is_mark) > 0 && 2 * settings_in(mapping) >= entries;
}

bool is_pool(const YamlValue& value) {
  if (value.kind != Kind::mapping) return false;
  // An anchored mapping without a port of its own only holds settings for others to share.
  const auto is_port = [](std::string_view name, const YamlValue&) { return name == "listen"; };
  return !value.has_anchor || count_entries(value, is_port) > 0;
}

void set_option(Cluster& cluster, const YamlEntry& setting) {
  const std::string& name = setting.key->text;
  const std::size_t line = setting.key->line;
  if (name == "hash_tag" && setting.value->text.size() != 2) {
    refuse_line(line, R"(hash_tag must be two characters in quotes, such as "{}")");
  }
  const std::string value = name == "hash_tag" ? setting.value->text : word_of(setting);
  if (name == "distribution" && value == "random") {
    refuse_line(line, "`distribution: random` gives a key no fixed server, so no ring matches it");
  }
  cluster.options[name] = value;
  try {
    cluster = normalized(cluster);
  } catch (const Error& error) {
    refuse_line(line, error.what(), error.code());
  }
}

/// Removes the last colon and what follows it, and returns that.
std::string_view take_last_field(std::size_t line, std::string_view& text) {
  const std::size_t colon = text.rfind(':');
  if (colon == npos || colon == 0 || text.find_first_of(" \t@") != npos) {
    refuse_line(line, "a server must be `host:port:weight [name]` or `/socket:weight [name]`");
  }
  const std::string_view field = text.substr(colon + 1);
  text = text.substr(0, colon);
  return field;
}

Node parse_server(const YamlValue& item) {
  const std::size_t line = item.line;
  std::string_view rest = trimmed(item.text);
  std::string_view address = take_until(rest, ' ');
  check_server_text(line, address);
  const std::string_view name = trimmed(rest);
  if (name.find_first_of(" \t\n") != npos) refuse_line(line, "a server's name must be one word");

  const std::string_view weight = take_last_field(line, address);
  if (!address.starts_with('/')) {
    std::string_view host = address;
    number_on_line(line, "the port", take_last_field(line, host), 1, 65535);
  }
  Node node{.weight = number_on_line(line, "the weight", weight, 1, limits::weight)};
  node.name = name.empty() ? address : name;
  node.address = name.empty() ? "" : address;
  return node;
}

void add_servers(ServerSet& servers, const YamlEntry& setting) {
  if (setting.value->kind != Kind::sequence) {
    refuse_line(setting.key->line, "servers must be a list, with `- ` before each");
  }
  for (const YamlValue* const item : setting.value->children) {
    servers.add(item->line, parse_server(*item));
  }
}

}  // namespace

bool has_pool(const YamlValue& root) {
  if (root.kind != Kind::mapping || is_manifest(root)) return false;
  return looks_like_pool(root, /*counts_servers=*/false) ||
         std::any_of(root.children.begin(), root.children.end(), [](const YamlValue* pool) {
           return looks_like_pool(*pool, /*counts_servers=*/true);
         });
}

std::vector<YamlEntry> pools_in(const YamlValue& root) {
  const auto has_settings = [](const YamlValue* value) { return settings_in(*value) > 0; };
  if (root.kind != Kind::mapping || is_manifest(root) ||
      (!has_settings(&root) &&
       std::none_of(root.children.begin(), root.children.end(), has_settings))) {
    throw Error(ErrorCode::invalid,
                "this is not a twemproxy config, in which each pool's name has `listen` and "
                "`servers` under it");
  }
  std::vector<YamlEntry> pools;
  for (const YamlEntry& entry : entries_of(root)) {
    if (is_pool(*entry.value)) {
      pools.push_back(entry);
    } else if (!entry.value->has_anchor) {
      refuse_line(entry.key->line,
                  "this is not a twemproxy pool; a pool's settings are indented under its name");
    }
  }
  if (pools.empty()) throw Error(ErrorCode::invalid, "there is no twemproxy pool in the file");
  return pools;
}

void check_known(const YamlEntry& setting) {
  const std::string& name = setting.key->text;
  if (is_pool_setting(name)) return;
  if (name == "sentinels") {
    refuse_line(setting.key->line,
                "`sentinels` is a setting of twemproxy's forks, and would not be followed; "
                "`keywheel import` the pool, and give its nodes Sentinel addresses");
  }
  if (!is_word(*setting.key) || setting.value->kind == Kind::null) {
    refuse_line(setting.key->line, "this is not `setting: value`");
  }
  refuse_line(setting.key->line,
              fmt::format("twemproxy has no setting {}; {}", detail::quoted(name),
                          suggestion(name, pool_settings)));
}

std::string word_of(const YamlEntry& setting) {
  if (!is_word(*setting.value))
    refuse_line(setting.key->line, setting.key->text + " takes one word");
  return lower_case(setting.value->text);
}

bool flag_of(const YamlEntry& setting) {
  const std::string word = word_of(setting);
  if (word != "true" && word != "false") {
    refuse_line(setting.key->line, setting.key->text + " must be true or false");
  }
  return word == "true";
}

Data data_of(const YamlEntry& setting) {
  const std::string word = word_of(setting);
  try {
    return parse_data(word);
  } catch (const Error& error) {
    refuse_line(setting.key->line, error.what());
  }
}

int database_of(const YamlEntry& setting) {
  return static_cast<int>(
      number_on_line(setting.key->line, "redis_db", word_of(setting), 0, limits::database));
}

Imported import_pool(const YamlEntry& chosen) {
  Imported result;
  Cluster settings{.scheme = "twemproxy", .backend = "memcached"};
  int database = 0;
  bool has_password = false;
  ServerSet servers;
  for (const YamlEntry& setting : entries_of(*chosen.value)) {
    const std::string& name = setting.key->text;
    if (name == "sentinels") {
      result.warnings.push_back(fmt::format(
          "line {}: `sentinels` is a setting of twemproxy's forks, and is left out; the ring has "
          "the addresses in this file, which a failover may have changed",
          setting.key->line));
      continue;
    }
    check_known(setting);
    if (name == "hash" || name == "distribution" || name == "hash_tag") {
      set_option(settings, setting);
    } else if (name == "servers") {
      add_servers(servers, setting);
    } else if (name == "ring") {
      refuse_line(setting.key->line, "this pool follows a store, whose ring `keywheel pull` gives");
    } else if (name == "redis" && flag_of(setting)) {
      settings.backend = "redis";
    } else if (name == "redis_db") {
      database = database_of(setting);
    } else if (name == "redis_auth") {
      has_password = true;
    } else if (name == "data") {
      settings.data = data_of(setting);
    } else if (name == "auto_eject_hosts" && flag_of(setting)) {
      result.warnings.push_back(fmt::format(
          "line {}: with auto_eject_hosts, the ring matches only while no server is ejected",
          setting.key->line));
    }
  }
  if (servers.empty()) {
    refuse_line(chosen.key->line, "pool " + detail::quoted(chosen.key->text) + " has no servers");
  }
  // twemproxy ignores a memcached pool's redis_db.
  result.cluster = servers.cluster(std::move(settings));
  if (result.cluster.backend != "redis") return result;
  // It sends SELECT before AUTH, which the server refuses, and never sends it on a Unix socket.
  std::set<int> databases;
  for (const Node& node : result.cluster.nodes)
    databases.insert(has_password || node.endpoint().starts_with('/') ? 0 : database);
  result.cluster.databases.assign(databases.begin(), databases.end());
  if (database != 0 && databases.contains(0))
    result.warnings.push_back(
        fmt::format("the ring has database 0 despite redis_db, {}", redis_db_is_ignored));
  return result;
}

}  // namespace detail

Imported import_twemproxy(std::string_view text, std::string_view pool) {
  const detail::YamlTree tree{detail::checked_text(text, limits::yaml_bytes)};
  const std::vector<detail::YamlEntry> pools = detail::pools_in(tree.root());
  std::vector<std::string> names;
  names.reserve(pools.size());
  for (const detail::YamlEntry& entry : pools) names.push_back(entry.key->text);
  return detail::import_pool(pools[detail::choose_section("pool", names, pool)]);
}

}  // namespace keywheel
