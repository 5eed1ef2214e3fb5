#include "store/etcd/lease.hpp"
#include "store/etcd/revisions.hpp"
#include "store/etcd/watch.hpp"
#include "store/publish_rules.hpp"
#include "store/readers.hpp"
#include "store/stores.hpp"

namespace keywheel::detail {
namespace {

/// Runs `action`, with `location` in front of any error.
template <typename Action>
auto at(const std::string& location, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw error.within(location);
  }
}

class EtcdStore final : public RingStore {
 public:
  EtcdStore(std::string url, const etcd::Address& address, const StoreOptions& options)
      : url_(std::move(url)),
        key_(address.key),
        gateway_(address, options),
        revisions_(gateway_, key_) {}

  [[nodiscard]] const std::string& location() const noexcept override { return url_; }

  std::optional<Revision> read() override {
    return at(url_, [&] { return revisions_.read(); });
  }

  std::uint64_t publish(std::string_view text, const std::optional<Revision>& expected) override {
    check_publish(*this, text, expected);
    check_readers(*this, text, expected);
    return at(url_, [&] { return revisions_.publish(text, expected); });
  }

  std::vector<Revision> history(std::size_t most) override {
    return at(url_, [&] { return revisions_.history(most); });
  }

  void watch(const std::stop_token& stop, const std::function<void(const Revision&)>& changed,
             const ProblemHandler& problem) override {
    etcd::watch_key(gateway_, key_, stop, changed, located(problem));
  }

  std::unique_ptr<Registration> register_client(const std::string& name,
                                                ProblemHandler problem) override {
    return etcd::lease_entry(gateway_, key_, name, located(std::move(problem)));
  }

  std::optional<std::vector<ClientStatus>> clients() override {
    return at(url_, [&] { return etcd::leased_entries(gateway_, key_); });
  }

 private:
  [[nodiscard]] ProblemHandler located(ProblemHandler problem) const {
    return [this, handler = std::move(problem)](const Error& error) {
      if (handler) handler(error.within(url_));
    };
  }

  std::string url_;
  std::string key_;
  etcd::Gateway gateway_;
  etcd::Revisions revisions_;
};

}  // namespace

std::shared_ptr<RingStore> etcd_store(const std::string& url, const StoreOptions& options) {
  return at(url,
            [&] { return std::make_shared<EtcdStore>(url, etcd::parse_address(url), options); });
}

}  // namespace keywheel::detail
