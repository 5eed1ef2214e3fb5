#include "store/etcd/messages.hpp"
#include "target.hpp"

namespace keywheel::fuzz {

void run(std::string_view input) {
  using namespace detail::etcd;
  static_cast<void>(parse_refusal(400, input));
  static_cast<void>(parse_client_record(input));
  may_refuse([&] {
    return parse_outcome(input, {.then = {Get{"k"}}, .otherwise = {Put{"k"}, Get{"k"}}});
  });
  may_refuse([&] { require(parse_token(input).find_first_of("\r\n") == std::string::npos); });
  may_refuse([&] { return parse_watch_notice(input); });
  may_refuse([&] { return parse_grant(input); });
  may_refuse([&] { return parse_renewal(input); });
}

}  // namespace keywheel::fuzz
