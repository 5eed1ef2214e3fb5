#include "move/redis/info.hpp"
#include "move/redis/payload.hpp"
#include "target.hpp"
#include "wire/redis/command_table.hpp"

namespace keywheel::fuzz {
namespace {

/// A server that sends these bytes, a few at a time, and then hangs up.
class Recording final : public detail::Connection {
 public:
  explicit Recording(std::string_view bytes) : bytes_(bytes) {}

  void send(std::string_view) override {}
  std::size_t receive(std::span<char> buffer) override {
    if (bytes_.empty()) throw Error(ErrorCode::unavailable, "it closed the connection");
    const std::size_t size = bytes_.copy(buffer.data(), std::min<std::size_t>(buffer.size(), 7));
    bytes_.remove_prefix(size);
    return size;
  }

 private:
  std::string_view bytes_;
};

}  // namespace

void run(std::string_view input) {
  static_cast<void>(detail::payload_hash(input));
  may_refuse([&] { return detail::ServerInfo(input).databases(); });
  may_refuse([&] {
    detail::Link link("server", std::make_unique<Recording>(input));
    while (true) {
      const RedisReply reply = link.receive();
      const detail::CommandTable table(reply);
      const std::array<std::string_view, 4> words{"get", "a", "b", "c"};
      std::vector<std::string_view> keys;
      table.inspect(words, keys, [&](detail::Words) { return RedisReply(reply); });
      require(keys.size() <= words.size());
    }
  });
}

}  // namespace keywheel::fuzz
