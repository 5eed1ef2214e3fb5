// A slip in the YAML can run `redis_auth` into a neighbouring key or value, so messages quote only
// text that is a single word.

#include <algorithm>
#include <array>

#include <fmt/core.h>
#include <keywheel/import.hpp>

#include "core/text.hpp"
#include "import/config_text.hpp"
#include "import/server_set.hpp"
#include "import/yaml_tree.hpp"

namespace keywheel {
namespace {

using detail::refuse_line;
using detail::YamlEntry;
using detail::YamlValue;
using Kind = YamlValue::Kind;
constexpr auto npos = std::string_view::npos;

// All are twemproxy's but `data`, which is keywheel's own.
constexpr auto pool_settings = std::to_array<std::string_view>(
    {"listen", "hash", "hash_tag", "distribution", "timeout", "backlog", "client_connections",
     "redis", "tcpkeepalive", "reuseport", "redis_auth", "redis_db", "preconnect",
     "auto_eject_hosts", "server_connections", "server_retry_timeout", "server_failure_limit",
     "servers", "data"});

bool is_word(const YamlValue& value) {
  return value.kind == Kind::scalar && value.text.find_first_of(" \t\n:=") == npos;
}

bool is_pool(const YamlValue& value) {
  if (value.kind != Kind::mapping) return false;
  if (!value.has_anchor) return true;
  // An anchored mapping without a port of its own only holds settings for others to share.
  for (std::size_t i = 0; i < value.children.size(); i += 2) {
    if (value.children[i]->text == "listen") return true;
  }
  return false;
}

YamlEntry choose_pool(const YamlValue& root, std::string_view wanted) {
  std::vector<YamlEntry> pools;
  std::vector<std::string> names;
  for (const YamlEntry& entry :
       root.kind == Kind::mapping ? detail::entries_of(root) : std::vector<YamlEntry>{}) {
    if (is_pool(*entry.value)) {
      pools.push_back(entry);
      names.push_back(entry.key->text);
    } else if (!entry.value->has_anchor) {
      refuse_line(entry.key->line,
                  "this is not a twemproxy pool; a pool's settings are indented under its name");
    }
  }
  if (pools.empty()) throw Error(ErrorCode::invalid, "there is no twemproxy pool in the file");
  return pools[detail::choose_section("pool", names, wanted)];
}

void check_known(const YamlEntry& setting) {
  const std::string& name = setting.key->text;
  if (std::find(pool_settings.begin(), pool_settings.end(), name) != pool_settings.end()) return;
  if (!is_word(*setting.key) || setting.value->kind == Kind::null) {
    refuse_line(setting.key->line, "this is not `setting: value`");
  }
  refuse_line(setting.key->line,
              fmt::format("twemproxy has no setting {}; {}", detail::quoted(name),
                          detail::suggestion(name, pool_settings)));
}

std::string word_of(const YamlEntry& setting) {
  if (!is_word(*setting.value))
    refuse_line(setting.key->line, setting.key->text + " takes one word");
  return detail::lower_case(setting.value->text);
}

bool flag_of(const YamlEntry& setting) {
  const std::string word = word_of(setting);
  if (word != "true" && word != "false") {
    refuse_line(setting.key->line, setting.key->text + " must be true or false");
  }
  return word == "true";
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
      detail::number_on_line(setting.key->line, "redis_db", word_of(setting), 0, limits::database));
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
  std::string_view rest = detail::trimmed(item.text);
  std::string_view address = detail::take_until(rest, ' ');
  detail::check_server_text(line, address);
  const std::string_view name = detail::trimmed(rest);
  if (name.find_first_of(" \t\n") != npos) refuse_line(line, "a server's name must be one word");

  const std::string_view weight = take_last_field(line, address);
  if (!address.starts_with('/')) {
    std::string_view host = address;
    detail::number_on_line(line, "the port", take_last_field(line, host), 1, 65535);
  }
  Node node{.weight = detail::number_on_line(line, "the weight", weight, 1, limits::weight)};
  node.name = name.empty() ? address : name;
  node.address = name.empty() ? "" : address;
  return node;
}

void add_servers(detail::ServerSet& servers, const YamlEntry& setting) {
  if (setting.value->kind != Kind::sequence) {
    refuse_line(setting.key->line, "servers must be a list, with `- ` before each");
  }
  for (const YamlValue* const item : setting.value->children) {
    servers.add(item->line, parse_server(*item));
  }
}

}  // namespace

Imported import_twemproxy(std::string_view text, std::string_view pool) {
  const detail::YamlTree tree{detail::checked_text(text, limits::yaml_bytes)};
  const YamlEntry chosen = choose_pool(tree.root(), pool);

  Imported result;
  Cluster settings{.scheme = "twemproxy", .backend = "memcached"};
  int database = 0;
  detail::ServerSet servers;
  for (const YamlEntry& setting : detail::entries_of(*chosen.value)) {
    check_known(setting);
    const std::string& name = setting.key->text;
    if (name == "hash" || name == "distribution" || name == "hash_tag") {
      set_option(settings, setting);
    } else if (name == "servers") {
      add_servers(servers, setting);
    } else if (name == "redis" && flag_of(setting)) {
      settings.backend = "redis";
    } else if (name == "redis_db") {
      database = database_of(setting);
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
  if (settings.backend == "redis") settings.databases = {database};
  result.cluster = servers.cluster(std::move(settings));
  return result;
}

}  // namespace keywheel
