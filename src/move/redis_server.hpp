#pragma once

#include <map>
#include <thread>

#include <keywheel/error.hpp>

#include "client/link.hpp"

// Asking a Redis or Valkey server about itself and its keys.
namespace keywheel::detail {

/// Calls `step`, again on new connections after a timeout or a broken one. It must be safe to
/// repeat.
template <class Step>
auto retrying(Links& links, const Step& step) {
  constexpr int most_attempts = 5;
  for (int attempt = 1;; ++attempt) {
    try {
      return step();
    } catch (const Error& error) {
      links.drop_all();
      if (error.code() != ErrorCode::unavailable || attempt == most_attempts) throw;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50 * attempt));
  }
}

/// The reply to INFO.
class ServerInfo {
 public:
  explicit ServerInfo(std::string_view text);
  /// Its usual sections, or the one named.
  [[nodiscard]] static ServerInfo of(Links& links, const std::string& server,
                                     std::string_view section = "default");

  [[nodiscard]] const std::map<std::string, std::string, std::less<>>& fields() const noexcept {
    return fields_;
  }
  /// Empty, or 0, if there is no such field. A number is the digits that the field begins with.
  [[nodiscard]] std::string_view text(std::string_view field) const noexcept;
  [[nodiscard]] std::uint64_t number(std::string_view field) const noexcept;
  /// The number of keys in each database that has any.
  [[nodiscard]] std::map<int, std::uint64_t> databases() const;

 private:
  std::map<std::string, std::string, std::less<>> fields_;
};

/// The server's clock, in Unix milliseconds.
[[nodiscard]] std::int64_t time_on(Links& links, const std::string& server);

[[nodiscard]] std::uint64_t count_keys(Links& links, const std::vector<std::string>& servers);

/// Visits every key that is on the server throughout, in batches; some may come twice. With `set`,
/// visits the members of that set instead. Throws Error if the server restarts, which cuts the
/// listing off.
void scan_keys(Links& links, const std::string& server,
               const std::function<void(int database, Words keys)>& visit,
               std::string_view set = {});

}  // namespace keywheel::detail
