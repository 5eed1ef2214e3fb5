#include "move/findings.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

namespace keywheel::detail {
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

}  // namespace

CommandWords operator+(CommandWords words, const CommandWords& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

std::string counted(std::uint64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", number, noun, number == 1 ? "" : "s");
}

std::string megabytes(std::uint64_t bytes) {
  return fmt::format("{:.1f} MB", static_cast<double>(bytes) / 1e6);
}

void Findings::add(const std::string& subject, const std::string& cause, ErrorCode code) {
  add(Error(code, subject + ": " + cause));
}

void Findings::add(const Error& error) {
  const std::lock_guard lock(mutex_);
  if (causes_.empty()) code_ = error.code();
  if (std::ranges::count(causes_, error.what()) == 0) causes_.emplace_back(error.what());
}

void Findings::add_way(std::vector<std::string>& ways, const std::string& condition,
                       const std::vector<CommandWords>& commands) {
  std::string text = "\n  " + condition + ":";
  for (const CommandWords& words : commands) {
    text += "\n    keywheel";
    for (const std::string& word : words) text += " " + shell_word(word);
  }
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(ways, text) == 0) ways.push_back(std::move(text));
}

void Findings::way(const std::string& condition, const std::vector<CommandWords>& commands) {
  add_way(ways_, condition, commands);
}

void Findings::last_way(const std::string& condition, const std::vector<CommandWords>& commands) {
  add_way(last_ways_, condition, commands);
}

void Findings::default_way(const std::string& condition,
                           const std::vector<CommandWords>& commands) {
  if (!empty() && ways_.empty()) way(condition, commands);
}

std::string Findings::advice() const {
  if (ways_.empty() && last_ways_.empty()) return "";
  return fmt::format("To go on:{}{}", fmt::join(ways_, ""), fmt::join(last_ways_, ""));
}

void Findings::refuse() const {
  if (!empty()) raise();
}

void Findings::raise() const {
  const std::string ways = advice();
  throw Refusal(code_,
                fmt::format("{}{}{}", fmt::join(causes_, "\n"), ways.empty() ? "" : "\n", ways));
}

}  // namespace keywheel::detail
