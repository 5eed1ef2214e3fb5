#include <keywheel/import.hpp>

#include "import/config_text.hpp"

namespace keywheel {

ConfigFormat config_format(std::string_view text) {
  text = detail::checked_text(text);
  bool first = true;
  bool has_block = false;
  while (!text.empty()) {
    std::string_view line = detail::take_line(text);
    line = detail::trimmed(detail::take_until(line, '#'));
    if (line.empty()) continue;
    if (first && line.starts_with('{')) return ConfigFormat::ring;
    const std::string_view word = line.substr(0, line.find_first_of(" \t"));
    // Past the first line, an nginx `map` or script can hold words that end with a colon.
    if (word == "servers:" || (first && (word.ends_with(':') || word == "---"))) {
      return ConfigFormat::twemproxy;
    }
    has_block |= line.find('{') != std::string_view::npos || (line.ends_with(';') && word != line);
    first = false;
  }
  return has_block ? ConfigFormat::nginx : ConfigFormat::list;
}

}  // namespace keywheel
