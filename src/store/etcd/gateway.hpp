#pragma once

#include <atomic>
#include <mutex>

#include "store/etcd/address.hpp"
#include "store/etcd/http.hpp"
#include "store/etcd/messages.hpp"

namespace keywheel::detail::etcd {

/// The time that a run of requests shares.
struct Budget {
  explicit Budget(std::chrono::milliseconds time, std::stop_token stop_token = {})
      : length(time), deadline(Clock::now() + time), stop(std::move(stop_token)) {}

  std::chrono::milliseconds length;
  Clock::time_point deadline;
  std::stop_token stop;
  /// Whether to keep trying even when no endpoint accepts a connection.
  bool patient = false;
  /// Set by each call: whether an attempt that did not succeed may have taken effect, or may yet.
  bool in_doubt = false;
};

/// A cluster's JSON gateway: finds a member that answers, and logs in as needed. Any number of
/// threads may use it at once. Its errors do not name the store.
class Gateway {
 public:
  Gateway(Address address, StoreOptions options);

  [[nodiscard]] const StoreOptions& options() const noexcept { return options_; }

  /// Returns the reply's body. The request may be sent several times, so it must be safe to repeat.
  /// ErrorCode::not_found means that a lease is gone.
  std::string call(std::string_view path, const std::string& body, Budget& budget);
  /// Reads in it are linearizable.
  Outcome run(const Transaction& transaction, Budget& budget);

  /// Starts a request on the member that last answered, whose number it returns.
  std::size_t open_stream(Http& http, std::string_view path, std::string body);
  /// Makes the next call begin with another member.
  void avoid(std::size_t member) noexcept;
  /// `message`, which a server wrote, with no token in it.
  [[nodiscard]] std::string redacted(std::string message);

 private:
  struct Attempt;
  class Borrowed;

  [[nodiscard]] std::string url(std::size_t member, std::string_view path) const;
  [[nodiscard]] std::optional<std::string> token();
  std::optional<Refusal> post(Attempt& attempt, std::string_view path, const std::string& body,
                              const std::string& with_token);
  std::optional<Refusal> log_in(Attempt& attempt);
  std::optional<Refusal> ask(Attempt& attempt, std::string_view path, const std::string& body);
  void throw_if_final(const Refusal& refusal) const;

  Address address_;
  StoreOptions options_;
  std::string login_;
  std::atomic<std::size_t> preferred_ = 0;

  std::mutex mutex_;
  /// Absent before the first login. An empty string if the cluster wants none.
  std::optional<std::string> token_;
  std::vector<std::unique_ptr<Http>> idle_;
};

}  // namespace keywheel::detail::etcd
