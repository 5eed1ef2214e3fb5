#pragma once

#include <stdexcept>
#include <string>

namespace keywheel {

/// What went wrong, for programs to branch on. The message is for people.
enum class ErrorCode {
  invalid = 1,      ///< A cluster, file or argument is malformed or contradicts itself.
  limit,            ///< The input is past a limit in <keywheel/limits.hpp>.
  not_found,        ///< A file or node that was named does not exist.
  conflict,         ///< The thing to create exists, or someone else changed it first.
  io,               ///< The operating system refused a read or a write.
  unavailable,      ///< A server could not be reached, or did not answer in time.
  denied,           ///< A server refused the credentials, or its certificate could not be verified.
  outcome_unknown,  ///< The reply to a write was lost, so it may or may not have happened.
  server,           ///< A server answered with an error.
};

/// The one exception that keywheel throws. The message names the field, the value and the way out.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

  /// The same error, with `where` (a file name, say) in front of the message.
  [[nodiscard]] Error within(const std::string& where) const {
    return {code_, where + ": " + what()};
  }

 private:
  ErrorCode code_;
};

}  // namespace keywheel
