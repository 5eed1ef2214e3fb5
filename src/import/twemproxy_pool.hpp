#pragma once

#include <keywheel/import.hpp>

#include "import/yaml_tree.hpp"

// The parts of a twemproxy config, for `import` and the proxy. An Error names the line.
namespace keywheel::detail {

inline constexpr std::string_view redis_db_is_ignored =
    "as twemproxy keeps keys in database 0 with redis_auth, and on a Unix socket";

/// Whether the document is twemproxy's, though perhaps with a slip in it.
[[nodiscard]] bool has_pool(const YamlValue& root);
/// At least one.
[[nodiscard]] std::vector<YamlEntry> pools_in(const YamlValue& root);
/// For a pool that lists its servers.
[[nodiscard]] Imported import_pool(const YamlEntry& chosen);

void check_known(const YamlEntry& setting);
/// In lower case.
[[nodiscard]] std::string word_of(const YamlEntry& setting);
[[nodiscard]] bool flag_of(const YamlEntry& setting);
[[nodiscard]] Data data_of(const YamlEntry& setting);
[[nodiscard]] int database_of(const YamlEntry& setting);

}  // namespace keywheel::detail
