#include "args/script_line.hpp"

#include <keywheel/error.hpp>

#include "formats/encoding.hpp"
#include "formats/pasted_text.hpp"
#include "import/config_text.hpp"
#include "io/records.hpp"

namespace keywheel::cli {
namespace {

[[noreturn]] void refuse(const std::string& cause) { throw Error(ErrorCode::invalid, cause); }

std::string_view checked_line(std::string_view line) {
  // Scripts that are joined together have a mark at the start of each.
  line.remove_prefix(line.starts_with(detail::utf8_mark) ? detail::utf8_mark.size() : 0);
  line = detail::take_line(line);
  if (line.find('\0') != std::string_view::npos) {
    refuse(R"(there is a NUL byte; save a UTF-16 script as UTF-8, or write "\x00" in a key)");
  }
  if (line.find('\r') != std::string_view::npos) {
    refuse("a carriage return stands alone; end lines with LF or CRLF");
  }
  return line;
}

// What only looks like a space or a quote would become part of a key or a name.
void check_bare(std::string_view word) {
  if (const auto character = detail::pasted_character(word)) {
    refuse("a word holds " + *character + "; retype it, or put it in double quotes to keep that");
  }
  if (word.starts_with('\'')) {
    refuse("a word begins with a single quote; only double quotes enclose a key or a name");
  }
}

}  // namespace

std::vector<std::string> script_words(std::string_view line) {
  std::vector<std::string> words;
  for (line = detail::trimmed(checked_line(line)); !line.empty(); line = detail::trimmed(line)) {
    const std::string_view word = line.substr(0, line.find_first_of(" \t"));
    // After the command, only a `#` on its own starts a comment: a key may begin with one.
    if (word == "#" || (words.empty() && word.starts_with('#'))) {
      break;
    }
    if (word.starts_with('"')) {
      words.push_back(take_quoted_key(line));
      if (!line.empty() && line.find_first_of(" \t") != 0) {
        refuse("a space must follow the closing quote");
      }
    } else {
      check_bare(word);
      words.emplace_back(word);
      line.remove_prefix(word.size());
    }
  }
  return words;
}

}  // namespace keywheel::cli
