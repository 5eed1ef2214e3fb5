#include "client/epoch.hpp"

#include <fmt/core.h>

#include <keywheel/error.hpp>

namespace keywheel::detail {
namespace {

constexpr std::string_view refusal = "FENCED ";

}  // namespace

std::string fenced_script(std::string_view body, bool when_full) {
  return fmt::format(R"(#!lua{}
redis.call('SELECT', 0)
local seen = redis.call('GET', '{}')
if seen ~= ARGV[1] then
  local fleet, number = string.match(seen or '', '^(%x+) (%d+) ')
  local own_fleet, own_number = string.match(ARGV[1], '^(%x+) (%d+) ')
  if fleet ~= own_fleet or tonumber(number) >= tonumber(own_number) then
    return redis.error_reply('{}' .. (seen or 'none'))
  end
  redis.call('SET', '{}', ARGV[1])
end
redis.call('SELECT', ARGV[2])
{})",
                     when_full ? " flags=allow-oom" : "", epoch_key, refusal, epoch_key, body);
}

Epoch::Epoch(const Guard& guard, const std::string& fingerprint)
    : fleet_(guard.fleet + " "),
      number_(guard.epoch),
      text_(fmt::format("{}{} {}", fleet_, number_, fingerprint)) {}

bool Epoch::check(const Link& link, const RedisReply& stored) const {
  if (stored.kind == RedisReply::Kind::string && stored.text == text_) return true;
  if (link.checked(stored).kind == RedisReply::Kind::nil) {
    throw Error(ErrorCode::conflict, link.server() +
                                         ": it has no epoch, so it has lost its data or is not "
                                         "this fleet's; `keywheel guard` admits it as it is");
  }
  if (!stored.text.starts_with(fleet_)) {
    throw Error(
        ErrorCode::conflict,
        fmt::format("{}: it belongs to another guarded fleet; if that is gone, delete its key {}",
                    link.server(), epoch_key));
  }
  std::uint64_t number = 0;
  std::from_chars(&stored.text[fleet_.size()], stored.text.data() + stored.text.size(), number);
  if (number > number_) throw StaleEpoch{link.server()};
  if (number < number_) return false;
  throw Error(ErrorCode::conflict, link.server() +
                                       ": it is on another ring in the same epoch, so the ring was "
                                       "edited by hand; undo that, and use `keywheel migrate`");
}

void Epoch::append_eval(std::string& out, const std::string& script, int database,
                        std::size_t more) const {
  append_command(out, {"EVAL", script, "0", text_, std::to_string(database)}, more);
}

RedisReply Epoch::unfenced(const Link& link, RedisReply reply) const {
  if (reply.failed() && reply.text.starts_with(refusal)) {
    const std::string seen = reply.text.substr(refusal.size());
    check(link, seen == "none" ? RedisReply{}
                               : RedisReply{.kind = RedisReply::Kind::string, .text = seen});
  }
  return reply;
}

void Epoch::raise(Link& link) const {
  static const std::string script = fenced_script("return 1", /*when_full=*/true);
  std::string command;
  append_eval(command, script, 0, 0);
  link.send(command);
  link.checked(unfenced(link, link.receive()));
}

void Epoch::admit(Link& link) const {
  link.call({"EVAL", "#!lua flags=allow-oom\nreturn redis.call('SET', ARGV[1], ARGV[2], 'NX')", "0",
             epoch_key, text_});
  raise(link);
}

}  // namespace keywheel::detail
