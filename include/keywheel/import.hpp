#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <keywheel/cluster.hpp>

// Another tool's configuration, as a cluster that places keys as that tool does. This is the
// keywheel::import target. Text is UTF-8; CRLF and a byte-order mark are fine. Everything here
// throws Error, naming the line and the cause, for what is malformed or cannot be matched.
namespace keywheel {

namespace limits {
/// Bytes in a twemproxy or Envoy config. The others may be as large as a ring file.
inline constexpr std::size_t yaml_bytes = std::size_t{1} << 20;
/// Levels of nesting in a config, and of YAML mappings merged into one another.
inline constexpr std::size_t config_depth = 32;
}  // namespace limits

struct Imported {
  /// Normalized. It holds no password.
  Cluster cluster{};
  /// Where the tool may depart from the cluster's answers, and what was left out.
  std::vector<std::string> warnings{};
};

enum class ConfigFormat : std::uint8_t { twemproxy, nginx, list, ring, envoy, redis_cluster };

/// The format that the text looks like. Throws Error, listing the formats, if there is none.
[[nodiscard]] ConfigFormat config_format(std::string_view text);

struct ConfigMapEntry {
  /// MAP/KEY: the ConfigMap's name, and the key in its `data`.
  std::string name{};
  std::string text{};
};

/// The config inside a Kubernetes manifest, or nothing if the text holds no ConfigMap. `name` is
/// KEY or MAP/KEY. It may be empty if just one entry is a config other than a server list.
[[nodiscard]] std::optional<ConfigMapEntry> config_map_entry(std::string_view text,
                                                             std::string_view name = {});

/// One pool of a twemproxy YAML file. `pool` may be empty if there is only one. A Redis pool
/// owns just its `redis_db`.
[[nodiscard]] Imported import_twemproxy(std::string_view text, std::string_view pool = {});

/// One `upstream` block with `hash ... consistent`. `upstream` may be empty if there is only one.
/// Where http and stream both have that name, write "http/NAME" or "stream/NAME".
[[nodiscard]] Imported import_nginx(std::string_view text, std::string_view upstream = {});

/// One Envoy cluster that uses RING_HASH or MAGLEV, from YAML or JSON. `upstream` is its name, and
/// may be empty if there is only one such.
[[nodiscard]] Imported import_envoy(std::string_view text, std::string_view upstream = {});

/// The masters and their slots, from the reply to `CLUSTER NODES` or from a node's nodes.conf.
[[nodiscard]] Imported import_redis_cluster(std::string_view text);

/// `host[:port[:weight]]` entries, separated by lines, commas or semicolons, with `#` comments; or
/// Django's LOCATION, PHP's session.save_path, or a libmemcached configuration string. Under a
/// memcached client's scheme, the backend is memcached.
[[nodiscard]] Imported import_server_list(std::string_view text, std::string_view scheme,
                                          const Options& options = {});

/// The way back, for the schemes `twemproxy` and `nginx`: the settings of a pool that decide
/// placement, with `redis_db` if the ring has exactly one database, or the `server` lines of an
/// upstream, indented to go inside one.
[[nodiscard]] std::string export_config(const Cluster& cluster);

/// The whole of an nginx `config`, with one upstream's servers added, removed and reweighted to
/// match the cluster. Their other parameters, backup servers and the rest of the text are kept.
[[nodiscard]] std::string export_into_nginx(const Cluster& cluster, std::string_view config,
                                            std::string_view upstream = {});

}  // namespace keywheel
