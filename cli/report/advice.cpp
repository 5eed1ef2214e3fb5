#include "report/advice.hpp"

#include <algorithm>
#include <array>
#include <cctype>

namespace keywheel::cli {
namespace {

/// As a POSIX shell reads it back. Control characters, which would break the line, become '?'.
std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char byte) {
    return byte < 0x80 &&
           (std::isalnum(byte) != 0 ||
            std::string_view("%+,-./:=@_").find(static_cast<char>(byte)) != std::string_view::npos);
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string text = "'";
  for (const char byte : word) {
    const bool is_control = static_cast<unsigned char>(byte) < ' ' || byte == '\x7f';
    text += byte == '\'' ? "'\\''" : std::string(1, is_control ? '?' : byte);
  }
  return text + "'";
}

constexpr std::array<std::string_view, 22> spellings{"migrate",
                                                     "guard",
                                                     "status",
                                                     "set",
                                                     "--writers-stopped",
                                                     "--finish",
                                                     "--abandon",
                                                     "--restart",
                                                     "--revert",
                                                     "--force",
                                                     "--refill",
                                                     "--delete-strays",
                                                     "--failover",
                                                     "--replace",
                                                     "--drop",
                                                     "--restore",
                                                     "--off",
                                                     "--live",
                                                     "--address",
                                                     "--data",
                                                     "--databases",
                                                     "pull"};
static_assert(spellings.size() == static_cast<std::size_t>(Term::pull) + 1);

}  // namespace

std::string advice(const std::vector<WayOn>& ways) {
  std::string text = ways.empty() ? "" : "\nTo go on:";
  for (const WayOn& way : ways) {
    text += "\n  " + way.condition + ":";
    for (const Request& request : way.requests) {
      text += "\n    keywheel";
      for (const auto& word : request) {
        const Term* term = std::get_if<Term>(&word);
        text += ' ';
        text += term != nullptr ? std::string(spellings.at(static_cast<std::size_t>(*term)))
                                : shell_word(std::get<std::string>(word));
      }
    }
  }
  return text;
}

}  // namespace keywheel::cli
