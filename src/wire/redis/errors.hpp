#pragma once

#include <keywheel/error.hpp>

// What a server's error replies mean.
namespace keywheel::detail {

/// For an error that keywheel's own request got.
[[nodiscard]] inline Error server_error(const std::string& server, std::string_view text) {
  if (text.starts_with("NOAUTH"))
    return {ErrorCode::denied, server + ": it needs a password; set KEYWHEEL_SERVER_PASSWORD"};
  const bool is_passing = text.starts_with("ERR max number of clients");
  return {is_passing ? ErrorCode::unavailable : ErrorCode::server,
          server + ": " + std::string(text)};
}

/// For one that AUTH got. It is not shown, as a server that does not know AUTH repeats its words.
[[nodiscard]] inline Error login_error(const std::string& server, std::string_view text) {
  if (text.starts_with("ERR max number of clients")) return server_error(server, text);
  return {ErrorCode::denied, server + ": it refused the user or the password"};
}

[[nodiscard]] inline bool says_full(std::string_view text) noexcept {
  return text.find("OOM ") != std::string_view::npos;
}

}  // namespace keywheel::detail
