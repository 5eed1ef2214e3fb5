#pragma once

#include <mutex>
#include <string>
#include <vector>

#include <keywheel/refusal.hpp>

namespace keywheel::detail {

[[nodiscard]] Request operator+(Request words, const Request& more);

/// "1 key", "12 keys".
[[nodiscard]] std::string counted(std::uint64_t number, std::string_view noun = "key");
/// "3.1 MB".
[[nodiscard]] std::string megabytes(std::uint64_t bytes);

inline const Request force_flag{Term::force};
inline const Request discard_flags{Term::force, Term::delete_strays};

/// All that stands in an operator's way, and the ways on. Any thread may add to it.
class Findings {
 public:
  /// `cause` is a sentence about `subject`, a server or a file.
  void add(const std::string& subject, const std::string& cause,
           ErrorCode code = ErrorCode::conflict);
  void add(const Error& error);
  /// Ways are shown in the order given, so the safest must come first. `condition` begins with "If"
  /// or the like, and has no full stop. A repeated one is left out.
  void way(const std::string& condition, const std::vector<Request>& commands);
  /// The same, for a way that comes after all others.
  void last_way(const std::string& condition, const std::vector<Request>& commands);

  /// The same, for one that is shown first, and only if there is a cause and no `way`.
  void default_way(const std::string& condition, const std::vector<Request>& commands);

  [[nodiscard]] bool empty() const noexcept { return causes_.empty(); }
  [[nodiscard]] const std::vector<std::string>& causes() const noexcept { return causes_; }
  [[nodiscard]] std::vector<WayOn> ways() const;
  /// Throws Refusal with all of it, unless there is no cause.
  void refuse() const;
  [[noreturn]] void raise() const;

 private:
  void add_way(std::vector<WayOn>& ways, const std::string& condition,
               const std::vector<Request>& commands);

  std::mutex mutex_;
  ErrorCode code_ = ErrorCode::conflict;
  std::vector<std::string> causes_;
  std::vector<WayOn> ways_;
  std::vector<WayOn> last_ways_;
};

}  // namespace keywheel::detail
