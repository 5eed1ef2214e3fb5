#include <keywheel/import.hpp>

#include "import/config_text.hpp"
#include "import/nginx_syntax.hpp"

namespace keywheel {

ConfigFormat config_format(std::string_view text) {
  text = detail::checked_text(text);
  bool first = true;
  bool has_block = false;
  while (!text.empty()) {
    std::string_view line = detail::take_line(text);
    line = detail::trimmed(detail::take_until(line, '#'));
    // No format has these comments, but the right parser says so best.
    if (line.empty() || line.starts_with("//") || line.starts_with("/*")) continue;
    if (first && detail::is_nginx_report(line)) return ConfigFormat::nginx;
    if (first && line.starts_with('{')) return ConfigFormat::ring;
    const std::string_view word = line.substr(0, line.find_first_of(" \t"));
    // Past the first line, an nginx `map` or script can hold words that end with a colon.
    if (word == "servers:" ||
        (first && (word.ends_with(':') || word == "---" || word == "%YAML"))) {
      return ConfigFormat::twemproxy;
    }
    has_block |= line.find('{') != std::string_view::npos || (line.ends_with(';') && word != line);
    first = false;
  }
  return has_block ? ConfigFormat::nginx : ConfigFormat::list;
}

}  // namespace keywheel
