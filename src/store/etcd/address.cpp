#include "store/etcd/address.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>

#include <keywheel/error.hpp>

namespace keywheel::detail::etcd {
namespace {

[[noreturn]] void refuse(const std::string& reason) {
  throw Error(ErrorCode::invalid, reason + "; write etcd://host:port[,host:port...]/key");
}

bool is_host(std::string_view host) {
  std::string_view allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_";
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
    allowed = "abcdefABCDEF0123456789.:";
  }
  return !host.empty() && host.find_first_not_of(allowed) == std::string_view::npos;
}

bool is_port(std::string_view text) {
  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), port);
  return error == std::errc{} && end == text.data() + text.size() && port != 0;
}

std::string checked_endpoint(std::string_view text) {
  const auto colon = text.rfind(':');
  if (colon == std::string_view::npos || !is_host(text.substr(0, colon)) ||
      !is_port(text.substr(colon + 1))) {
    refuse("the endpoint \"" + std::string(text) + "\" is not a host and a port");
  }
  return std::string(text);
}

}  // namespace

Address parse_address(std::string_view url) {
  const auto scheme_size = url.find("://");
  if (scheme_size == std::string_view::npos) refuse("this is not a URL");
  url.remove_prefix(scheme_size + 3);

  const auto slash = url.find('/');
  if (slash == std::string_view::npos || slash + 1 == url.size()) refuse("the URL names no key");
  Address address{.tls = scheme_size == std::string_view("etcds").size(),
                  .key = std::string(url.substr(slash))};
  if (address.key.ends_with('/')) refuse("the key ends with a slash");
  if (address.key.find_first_of("?#") != std::string::npos) {
    refuse("the URL takes no query or fragment");
  }

  for (std::size_t from = 0; from <= slash;) {
    const auto to = std::min(url.find(',', from), slash);
    address.endpoints.push_back(checked_endpoint(url.substr(from, to - from)));
    from = to + 1;
  }
  return address;
}

}  // namespace keywheel::detail::etcd
