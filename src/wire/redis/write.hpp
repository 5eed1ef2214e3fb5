#pragma once

#include <array>
#include <charconv>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

// Writing requests in RESP, the wire format of Redis.
namespace keywheel::detail {

inline constexpr int redis_port = 6379;

using Words = std::span<const std::string_view>;

inline void append_header(std::string& out, char kind, std::size_t number) {
  std::array<char, 24> text{kind};
  char* end = std::to_chars(&text[1], &text[22], number).ptr;
  *end++ = '\r';
  *end++ = '\n';
  out.append(text.data(), static_cast<std::size_t>(end - text.data()));
}

inline void append_word(std::string& out, std::string_view word) {
  append_header(out, '$', word.size());
  out.append(word).append("\r\n");
}

/// `more` counts the words that the caller will append after these.
inline void append_command(std::string& out, std::initializer_list<std::string_view> words,
                           std::size_t more = 0) {
  append_header(out, '*', words.size() + more);
  for (const std::string_view word : words) append_word(out, word);
}

inline void append_command(std::string& out, std::initializer_list<std::string_view> words,
                           Words rest) {
  append_command(out, words, rest.size());
  for (const std::string_view word : rest) append_word(out, word);
}

/// Returns whether there is a login to give.
inline bool append_login(std::string& out, std::string_view user, std::string_view password) {
  if (user.empty() && password.empty()) return false;
  append_command(out, {"AUTH", user.empty() ? "default" : user, password});
  return true;
}

}  // namespace keywheel::detail
