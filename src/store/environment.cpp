#include "store/environment.hpp"

#include <charconv>
#include <cstdlib>

#include <keywheel/error.hpp>

#include "formats/atomic_file.hpp"
#include "formats/encoding.hpp"

namespace keywheel::detail {

std::string environment(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

std::string secret_from_environment(const std::string& name) {
  const std::string path = environment(name + "_FILE");
  if (path.empty()) return environment(name);
  if (!environment(name).empty()) {
    throw Error(ErrorCode::invalid, "both " + name + " and " + name + "_FILE are set; keep one");
  }
  constexpr std::size_t most_bytes = 65'536;
  std::string secret;
  try {
    secret = read_file(path, most_bytes);
  } catch (const Error& error) {
    // The path is left out, in case the secret itself was put in this variable.
    throw Error(error.code(), name + "_FILE" + std::string(error.what()).substr(path.size()));
  }
  if (is_utf16(secret))
    throw Error(ErrorCode::invalid, name + "_FILE: the file is UTF-16; save it as UTF-8");
  if (secret.starts_with(utf8_mark)) secret.erase(0, utf8_mark.size());
  const std::size_t start = secret.find_first_not_of(" \t\r\n");
  if (start == std::string::npos) return "";
  const std::size_t end = secret.find_last_not_of(" \t\r\n") + 1;
  const auto is_blank = [&](std::size_t at) { return secret[at] == ' ' || secret[at] == '\t'; };
  const auto refuse = [&](const std::string& cause) {
    throw Error(ErrorCode::invalid, name + "_FILE: the password " + cause +
                                        "; if that is meant, set " + name + " instead");
  };
  if (secret.find_first_of("\r\n", start) < end) refuse("has more than one line");
  if ((start > 0 && is_blank(start - 1)) || is_blank(end)) refuse("begins or ends with a space");
  return secret.substr(start, end - start);
}

std::chrono::milliseconds seconds_from_environment(const std::string& name,
                                                   std::chrono::milliseconds fallback) {
  const std::string text = environment(name);
  if (text.empty()) return fallback;
  double seconds = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), seconds).ptr;
  const bool in_range = seconds >= 0.01 && seconds <= 86'400;
  if (end != text.data() + text.size() || !in_range) {
    throw Error(ErrorCode::invalid, name + " must be a number of seconds from 0.01 to 86400");
  }
  return std::chrono::milliseconds(static_cast<std::int64_t>(seconds * 1000));
}

}  // namespace keywheel::detail
