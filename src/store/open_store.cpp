
#include <keywheel/store.hpp>

#include "core/text.hpp"
#include "store/environment.hpp"
#include "store/stores.hpp"

namespace keywheel {

StoreOptions StoreOptions::from_environment() {
  StoreOptions options{.user = detail::environment("KEYWHEEL_ETCD_USER"),
                       .password = detail::secret_from_environment("KEYWHEEL_ETCD_PASSWORD"),
                       .ca_file = detail::environment("KEYWHEEL_ETCD_CA"),
                       .certificate_file = detail::environment("KEYWHEEL_ETCD_CERT"),
                       .key_file = detail::environment("KEYWHEEL_ETCD_KEY")};
  options.timeout = detail::seconds_from_environment("KEYWHEEL_ETCD_TIMEOUT", options.timeout);
  if (options.user.empty() && !options.password.empty()) {
    throw Error(ErrorCode::invalid, "a password for etcd is set, but KEYWHEEL_ETCD_USER is not");
  }
  return options;
}

bool is_remote(std::string_view location) noexcept {
  const std::size_t end = location.find("://");
  return end != std::string_view::npos && location.find('/') > end;
}

std::shared_ptr<RingStore> open_store(const std::string& location, const StoreOptions& options) {
  if (!is_remote(location)) return detail::file_store(location);
  if (location.find_first_of("@?") != std::string::npos) {
    throw Error(
        ErrorCode::invalid,
        "a store's URL cannot hold '@' or '?'; give a user and a password in KEYWHEEL_ETCD_USER "
        "and KEYWHEEL_ETCD_PASSWORD");
  }
  const std::string scheme = detail::lower_case(location.substr(0, location.find(':')));
  if (scheme != "etcd" && scheme != "etcds") {
    throw Error(ErrorCode::invalid,
                "there is no kind of store " + detail::quoted(scheme) +
                    "; give a path, etcd://host:port/key, or etcds://host:port/key for TLS");
  }
  return detail::etcd_store(location, options);
}

std::shared_ptr<RingStore> open_store(const std::string& location) {
  return open_store(location,
                    is_remote(location) ? StoreOptions::from_environment() : StoreOptions{});
}

}  // namespace keywheel
