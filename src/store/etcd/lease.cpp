#include "store/etcd/lease.hpp"

#include <algorithm>
#include <condition_variable>
#include <thread>

#include <keywheel/ring_file.hpp>

#include "store/etcd/backoff.hpp"
#include "store/etcd/unique_id.hpp"

namespace keywheel::detail::etcd {
namespace {

using namespace std::chrono_literals;

constexpr auto lifetime = 10s;
constexpr auto renewal_interval = 3s;
constexpr auto revoke_timeout = 1s;

std::string clients_folder(const std::string& key) { return key + "/clients/"; }

class LeasedEntry final : public Registration {
 public:
  LeasedEntry(Gateway& gateway, const std::string& key, const std::string& name,
              ProblemHandler problem)
      : gateway_(gateway),
        key_(clients_folder(key) + name + "/" + unique_id()),
        problem_(std::move(problem)),
        status_{.name = name, .format = newest_format},
        thread_([this](const std::stop_token& stop) { run(stop); }) {}

  void report(std::uint64_t version, const std::string& fingerprint) override {
    {
      const std::lock_guard lock(mutex_);
      status_.version = version;
      status_.fingerprint = fingerprint;
      reported_ = true;
    }
    wake_.notify_one();
  }

 private:
  void run(const std::stop_token& stop) {
    Backoff backoff(renewal_interval);
    std::string trouble;
    while (const auto record = next_record(stop)) {
      try {
        maintain(*record, stop);
        backoff.reset();
        trouble.clear();
      } catch (const Error& error) {
        written_.clear();
        renew_at_ = Clock::now();
        // The next renewal finds that the lease is gone, and replaces it.
        const bool lapsed = error.code() == ErrorCode::not_found;
        if (!lapsed && !stop.stop_requested() && trouble != error.what()) {
          trouble = error.what();
          problem_(error.within("cannot register this client"));
        }
        backoff.pause(stop);
      }
    }
    revoke();
  }

  /// Waits for a report or for the time to renew. Empty when stopped.
  std::optional<std::string> next_record(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, stop, [this] { return status_.version != 0; });
    wake_.wait_until(lock, stop, renew_at_, [this] { return reported_; });
    if (stop.stop_requested()) return std::nullopt;
    reported_ = false;
    return client_record(status_);
  }

  void maintain(const std::string& record, const std::stop_token& stop) {
    // Short enough to get past a silent member before the lease runs out.
    Budget budget(limited(lifetime / 2), stop);
    if (const auto now = Clock::now(); now >= renew_at_) {
      if (lease_ == 0 ||
          !parse_renewal(gateway_.call("/v3/lease/keepalive", lease_request(lease_), budget))) {
        written_.clear();
        lease_ = parse_grant(gateway_.call("/v3/lease/grant", grant_request(lifetime), budget));
      }
      renew_at_ = now + renewal_interval;
    }
    if (record == written_) return;
    gateway_.run({.then = {Put{.key = key_, .value = record, .lease = lease_}}}, budget);
    // A lost attempt could land on top of a later record, so write again at the next renewal.
    written_ = budget.in_doubt ? "" : record;
  }

  void revoke() {
    if (lease_ == 0) return;
    try {
      Budget budget(limited(revoke_timeout));
      gateway_.call("/v3/lease/revoke", lease_request(lease_), budget);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the lease runs out by itself.
    }
  }

  [[nodiscard]] std::chrono::milliseconds limited(std::chrono::milliseconds time) const {
    return std::min(time, gateway_.options().timeout);
  }

  Gateway& gateway_;
  std::string key_;
  ProblemHandler problem_;

  std::mutex mutex_;
  std::condition_variable_any wake_;
  ClientStatus status_;
  bool reported_ = false;

  // Only the thread uses these.
  std::uint64_t lease_ = 0;
  Clock::time_point renew_at_;
  std::string written_;

  std::jthread thread_;  // Last, so that it ends before the rest is destroyed.
};

}  // namespace

std::unique_ptr<Registration> lease_entry(Gateway& gateway, const std::string& key,
                                          const std::string& name, ProblemHandler problem) {
  return std::make_unique<LeasedEntry>(gateway, key, name, std::move(problem));
}

std::vector<ClientStatus> leased_entries(Gateway& gateway, const std::string& key) {
  Budget budget(gateway.options().timeout);
  const auto outcome = gateway.run({.then = {get_folder(clients_folder(key), false)}}, budget);
  std::vector<ClientStatus> clients;
  for (const Entry& entry : outcome.results[0]) {
    if (auto client = parse_client_record(entry.revision.text)) {
      clients.push_back(std::move(*client));
    }
  }
  std::stable_sort(clients.begin(), clients.end(),
                   [](const auto& a, const auto& b) { return a.name < b.name; });
  return clients;
}

}  // namespace keywheel::detail::etcd
