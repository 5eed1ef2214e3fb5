#include "store/etcd/gateway.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "store/etcd/backoff.hpp"

namespace keywheel::detail::etcd {

using Kind = Refusal::Kind;

/// One member's turn at a call.
struct Gateway::Attempt {
  Http& http;
  std::size_t member;
  Clock::time_point deadline;
  const std::stop_token& stop;
  /// Whether the member accepted a connection, or at least did not refuse one.
  bool reached = false;
  /// Whether the call itself, as opposed to a login, is the request that `http` last started.
  bool asked = false;
};

/// Connections for the length of one call.
class Gateway::Borrowed {
 public:
  explicit Borrowed(Gateway& gateway) : gateway_(gateway) {
    const std::lock_guard lock(gateway_.mutex_);
    if (gateway_.idle_.empty()) {
      http_ = std::make_unique<Http>(gateway_.options_);
    } else {
      http_ = std::move(gateway_.idle_.back());
      gateway_.idle_.pop_back();
    }
  }
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;
  ~Borrowed() {
    http_->abandon();
    const std::lock_guard lock(gateway_.mutex_);
    if (gateway_.idle_.size() < gateway_.idle_.capacity()) {
      gateway_.idle_.push_back(std::move(http_));
    }
  }

  [[nodiscard]] Http& http() const noexcept { return *http_; }

 private:
  Gateway& gateway_;
  std::unique_ptr<Http> http_;
};

Gateway::Gateway(Address address, StoreOptions options)
    : address_(std::move(address)), options_(std::move(options)) {
  if (options_.timeout.count() <= 0) throw Error(ErrorCode::invalid, "the timeout must be above 0");
  // Keeps deadlines within the clock's range.
  options_.timeout = std::min<std::chrono::milliseconds>(options_.timeout, std::chrono::years(1));
  if (!options_.user.empty()) login_ = login_request(options_.user, options_.password);
  idle_.reserve(4);
}

std::string Gateway::call(std::string_view path, const std::string& body, Budget& budget) {
  const Borrowed borrowed(*this);
  Http& http = borrowed.http();
  const std::size_t members = address_.endpoints.size();
  // Equal turns, so that silent members leave time for the rest.
  const auto turn = Clock::duration(budget.length) / static_cast<Clock::rep>(members);
  const auto spent = [&] {
    return budget.stop.stop_requested() || Clock::now() >= budget.deadline;
  };

  budget.in_doubt = false;
  std::vector<std::optional<Error>> failures(members);
  Backoff backoff(std::chrono::milliseconds(500));
  while (!spent()) {
    bool hopeful = budget.patient;
    const std::size_t first = preferred_;
    for (std::size_t step = 0; step < members && !spent(); ++step) {
      Attempt attempt{.http = http,
                      .member = (first + step) % members,
                      .deadline = std::min(budget.deadline, Clock::now() + turn),
                      .stop = budget.stop};
      std::optional<Refusal> refusal;
      try {
        refusal = ask(attempt, path, body);
      } catch (const Error& error) {
        budget.in_doubt |= attempt.asked && http.sent();
        hopeful |= error.code() == ErrorCode::unavailable && (attempt.reached || http.sent());
        // A turn that the deadline cut short says less than the one before it.
        if (!failures[attempt.member] || !spent()) failures[attempt.member] = error;
        avoid(attempt.member);
        continue;
      }
      if (!refusal) {
        preferred_ = attempt.member;
        return std::move(http.received());
      }
      // etcd applies the write that fills it, and then reports that it is full.
      budget.in_doubt |=
          attempt.asked && (refusal->kind == Kind::unsure || refusal->kind == Kind::out_of_space);
      refusal->message = redacted(std::move(refusal->message));
      throw_if_final(*refusal);
      failures[attempt.member] = Error(ErrorCode::unavailable, refusal->message);
      hopeful = true;
    }
    if (!hopeful) break;
    backoff.pause(budget.stop, budget.deadline);
  }

  ErrorCode code = ErrorCode::unavailable;
  std::string message = "cannot reach etcd";
  if (spent()) {
    message += fmt::format(" within {:g} s", std::chrono::duration<double>(budget.length).count());
  }
  const char* separator = ": ";
  for (std::size_t member = 0; member < members; ++member) {
    if (!failures[member]) continue;
    if (failures[member]->code() == ErrorCode::denied) code = ErrorCode::denied;
    message += separator + address_.endpoints[member] + ": " + failures[member]->what();
    separator = "; ";
  }
  throw Error(code, message);
}

Outcome Gateway::run(const Transaction& transaction, Budget& budget) {
  const std::string reply = call("/v3/kv/txn", transaction_request(transaction), budget);
  try {
    return parse_outcome(reply, transaction);
  } catch (const Error&) {
    budget.in_doubt = true;
    avoid(preferred_);
    throw;
  }
}

std::size_t Gateway::open_stream(Http& http, std::string_view path, std::string body) {
  const std::size_t member = preferred_;
  http.start(url(member, path), std::move(body), token().value_or(""));
  return member;
}

void Gateway::avoid(std::size_t member) noexcept {
  preferred_.compare_exchange_strong(member, (member + 1) % address_.endpoints.size());
}

std::string Gateway::redacted(std::string message) {
  // A token may be longer than the excerpt of a message that quotes it.
  const std::string start = token().value_or("").substr(0, 12);
  if (const auto at = message.find(start); !start.empty() && at != std::string::npos) {
    message.replace(at, std::string::npos, "...");
  }
  return message;
}

std::string Gateway::url(std::size_t member, std::string_view path) const {
  return fmt::format("{}://{}{}", address_.tls ? "https" : "http", address_.endpoints[member],
                     path);
}

std::optional<std::string> Gateway::token() {
  const std::lock_guard lock(mutex_);
  return token_;
}

std::optional<Refusal> Gateway::post(Attempt& attempt, std::string_view path,
                                     const std::string& body, const std::string& with_token) {
  attempt.http.start(url(attempt.member, path), body, with_token);
  for (;;) {
    const auto progress = attempt.http.wait(attempt.deadline, attempt.stop);
    attempt.reached = true;
    if (progress == Http::Progress::finished) {
      return parse_refusal(attempt.http.status(), attempt.http.received());
    }
    if (progress == Http::Progress::timed_out || Clock::now() >= attempt.deadline) {
      throw Error(ErrorCode::unavailable, "no answer in time");
    }
  }
}

std::optional<Refusal> Gateway::log_in(Attempt& attempt) {
  attempt.asked = false;
  auto refusal = post(attempt, "/v3/auth/authenticate", login_, "");
  if (refusal && refusal->kind != Kind::authentication_off) {
    // Whatever answered may be quoting the request, password and all.
    refusal->message = fmt::format("logging in failed with HTTP {}", attempt.http.status());
    return refusal;
  }
  std::string fresh = refusal ? "" : parse_token(attempt.http.received());
  const std::lock_guard lock(mutex_);
  token_ = std::move(fresh);
  return std::nullopt;
}

std::optional<Refusal> Gateway::ask(Attempt& attempt, std::string_view path,
                                    const std::string& body) {
  const auto send = [&] {
    attempt.asked = true;
    return post(attempt, path, body, token().value_or(""));
  };
  if (login_.empty()) return send();
  if (token()) {
    auto refusal = send();
    if (!refusal || refusal->kind != Kind::stale_token) return refusal;
  }
  if (auto refusal = log_in(attempt)) return refusal;
  return send();
}

void Gateway::throw_if_final(const Refusal& refusal) const {
  switch (refusal.kind) {
    case Kind::not_ready:
    case Kind::unsure:
      return;
    case Kind::stale_token:
      if (!login_.empty()) return;
      throw Error(ErrorCode::denied,
                  "etcd wants a user and a password; set KEYWHEEL_ETCD_USER and "
                  "KEYWHEEL_ETCD_PASSWORD or KEYWHEEL_ETCD_PASSWORD_FILE");
    case Kind::wrong_password:
      throw Error(ErrorCode::denied,
                  fmt::format("etcd refused the user \"{}\" or its password", options_.user));
    case Kind::forbidden:
      throw Error(ErrorCode::denied, "etcd refused access: " + refusal.message);
    case Kind::too_large:
      throw Error(ErrorCode::limit,
                  "the ring is too large for etcd, whose limit is 1.5 MiB unless it is started "
                  "with a higher --max-request-bytes");
    case Kind::out_of_space:
      throw Error(ErrorCode::io, "etcd is full; compact and defragment it, then disarm its alarm");
    case Kind::lease_gone:
      throw Error(ErrorCode::not_found, refusal.message);
    case Kind::no_gateway:
      throw Error(ErrorCode::unavailable,
                  "the server has no JSON gateway (HTTP 404); if it is etcd 3.4 started with "
                  "--config-file, add `enable-grpc-gateway: true` to that file and restart it, "
                  "and otherwise check that this is etcd's client port");
    case Kind::authentication_off:
    case Kind::other:
      throw Error(ErrorCode::unavailable, "the server refused the request: " + refusal.message);
  }
}

}  // namespace keywheel::detail::etcd
