#include "client/command_table.hpp"
#include "client/resp.hpp"
#include "move/redis_payload.hpp"
#include "move/redis_server.hpp"
#include "target.hpp"

namespace keywheel::fuzz {

void run(std::string_view input) {
  static_cast<void>(detail::payload_hash(input));
  may_refuse([&] { return detail::ServerInfo(input).databases(); });
  may_refuse([&] {
    detail::ReplyReader reader;
    reader.feed(input);
    while (const auto reply = reader.next()) {
      const detail::CommandTable table(*reply);
      const std::array<std::string_view, 4> words{"get", "a", "b", "c"};
      std::vector<std::string_view> keys;
      table.inspect(words, keys, [&](detail::Words) { return *reply; });
      require(keys.size() <= words.size());
    }
  });
}

}  // namespace keywheel::fuzz
