#include "target.hpp"
#include "wire/memcached/protocol.hpp"

namespace keywheel::fuzz {

void run(std::string_view input) {
  using namespace detail::memcached;
  if (const auto reply = parse_meta_reply(input)) {
    static_cast<void>(expiry_argument(reply->time_left, 1'800'000'000));
  }
  static_cast<void>(parse_stat(input));
  if (std::string key; parse_listed_item(input, key)) {
    std::string request;
    append_request(request, "mg", key, "v");
    require(request.find('\n') == request.size() - 1);
  }
}

}  // namespace keywheel::fuzz
