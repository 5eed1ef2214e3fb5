#include "import/recognise.hpp"

#include <algorithm>
#include <initializer_list>
#include <string>
#include <vector>

#include <keywheel/import.hpp>

#include "core/text.hpp"
#include "formats/pasted_text.hpp"
#include "import/config_text.hpp"
#include "import/list_syntax.hpp"
#include "import/nginx_syntax.hpp"
#include "import/twemproxy_pool.hpp"
#include "import/yaml_tree.hpp"

namespace keywheel::detail {
namespace {

constexpr auto npos = std::string_view::npos;

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

/// Removes lines up to the next that is neither blank nor a comment, and returns that, trimmed.
std::string_view take_content(std::string_view& text) {
  while (!text.empty()) {
    std::string_view line = take_line(text);
    line = trimmed(take_until(line, '#'));
    // No format has these comments, but the right parser says so best.
    if (!line.empty() && !line.starts_with("//") && !line.starts_with("/*")) return line;
  }
  return {};
}

std::string_view first_word(std::string_view line) {
  return line.substr(0, line.find_first_of(" \t"));
}

bool has_line_that_begins(std::string_view text, std::initializer_list<std::string_view> words) {
  while (!text.empty()) {
    if (is_among(first_word(take_content(text)), words)) return true;
  }
  return false;
}

/// The names of a JSON object's own fields, as far as they can be made out.
std::vector<std::string> field_names(std::string_view text) {
  std::vector<std::string> names;
  std::string_view last_string;
  std::ptrdiff_t depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"' || letter == '\'') {
      const std::size_t start = ++at;
      while (at < text.size() && text[at] != letter && text[at] != '\n') {
        at += text[at] == '\\' ? 2 : 1;
      }
      last_string = text.substr(start, at - start);
    } else if (letter == '{' || letter == '[') {
      ++depth;
    } else if (letter == '}' || letter == ']') {
      --depth;
    } else if (letter == ':' && depth == 1 && !last_string.empty()) {
      names.push_back(lower_case(last_string));
    }
  }
  return names;
}

bool is_nginx_statement(std::string_view statement, char end) {
  statement = trimmed(statement);
  const std::string name = lower_case(first_word(statement));
  const std::string_view rest = trimmed(statement.substr(name.size()));
  if (end == '{' && rest.empty()) return is_among(name, {"http", "stream", "events", "server"});
  if (end == '{') return name == "upstream" && rest == first_word(rest);
  return end == ';' && !rest.empty() &&
         is_among(name, {"server", "hash", "worker_processes", "proxy_pass"});
}

bool could_be_servers(std::string_view line) {
  if (after_list_label(line) != line || line.starts_with("--")) return true;
  const std::string_view word = first_word(line);
  if (word == line || word.ends_with(',') || word.ends_with(';')) {
    return word.find_first_of("=<") == npos || word.find("://") != npos;
  }
  const std::size_t colon = word.find(':');
  return colon != npos && colon + 1 < word.size();
}

}  // namespace

bool is_ring_file(std::string_view text) {
  std::string_view rest = text;
  const std::string_view first = take_content(rest);
  if (!first.starts_with('{')) return false;
  const std::vector<std::string> names = field_names(text.substr(first.data() - text.data()));
  // Without a field that can be read, only the ring file's parser can say what is wrong.
  if (names.empty()) return pasted_character(text) || text.find("keywheel") != npos;
  return std::any_of(names.begin(), names.end(),
                     [](const std::string& name) { return is_among(name, {"keywheel", "nodes"}); });
}

bool is_mapping(std::string_view text) {
  const std::string_view first = take_content(text);
  if (is_nginx_report(first) || after_list_label(first) != first) return false;
  const std::string_view word = first_word(first);
  // Past the first line, an nginx `map` or script can hold words that end with a colon.
  return first.starts_with('{') || word.ends_with(':') || word == "---" || word == "%YAML" ||
         has_line_that_begins(text, {"servers:"});
}

bool has_twemproxy_pool(std::string_view text) {
  try {
    const YamlTree tree{checked_text(text, limits::yaml_bytes), YamlTree::Documents::any};
    return std::any_of(tree.roots().begin(), tree.roots().end(),
                       [](const YamlValue* root) { return has_pool(*root); });
  } catch (const Error&) {
    // A Helm template is not YAML until it has been filled in.
    if (has_line_that_begins(text, {"apiVersion:"})) return false;
    if (has_line_that_begins(text, {"servers:", "listen:"})) return true;
    // Other tools' JSON may hold comments, which are no fault of the file.
    if (take_content(text).starts_with('{')) return false;
    throw;
  }
}

bool has_nginx_directive(std::string_view text) {
  std::string statement;
  while (!text.empty()) {
    const std::string_view line = take_content(text);
    if (is_nginx_report(line)) return true;
    for (const char letter : line) {
      if (letter != ';' && letter != '{' && letter != '}') {
        statement += letter;
        continue;
      }
      if (is_nginx_statement(statement, letter)) return true;
      statement.clear();
    }
    statement += ' ';
  }
  return false;
}

bool is_server_list(std::string_view text) {
  std::ptrdiff_t lead = 0;
  for (std::string_view line = take_content(text); !line.empty(); line = take_content(text)) {
    // The brace of a ${VARIABLE} opens no block.
    const std::size_t brace = line.find('{');
    if (brace != npos && !line.substr(0, brace).ends_with('$')) return false;
    lead += could_be_servers(line) ? 1 : -1;
  }
  return lead >= 0;
}

}  // namespace keywheel::detail
