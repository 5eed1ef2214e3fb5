#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include <keywheel/error.hpp>

namespace keywheel {

/// A job or an option. Each has the name that the command line gives it.
enum class Term : std::uint8_t {
  migrate,
  guard,
  status,
  set,
  writers_stopped,
  finish,
  abandon,
  restart,
  revert,
  force,
  refill,
  delete_strays,
  failover,
  replace,
  drop,
  restore,
  off,
  live,
  address,
  data,
  databases,
  pull,
};

/// A job, the rings or the store that it is for, and its options, each followed by any value. The
/// value "ADDRESS" stands for one that only the operator knows.
using Request = std::vector<std::variant<Term, std::string>>;

struct WayOn {
  /// When to take it, and what it discards, if anything.
  std::string condition{};
  /// To be made in this order.
  std::vector<Request> requests{};

  bool operator==(const WayOn&) const = default;
};

/// An Error whose message has a line for each cause, and which knows how to go on.
class Refusal : public Error {
 public:
  Refusal(ErrorCode code, const std::string& causes, std::vector<WayOn> ways)
      : Error(code, causes), ways_(std::move(ways)) {}

  /// The safest first.
  [[nodiscard]] const std::vector<WayOn>& ways() const noexcept { return ways_; }

 private:
  std::vector<WayOn> ways_;
};

}  // namespace keywheel
