#include "client/epoch.hpp"

#include <sstream>

#include <fmt/core.h>

#include <keywheel/error.hpp>

namespace keywheel::detail {
namespace {

constexpr std::string_view refusal = "FENCED ";

}  // namespace

std::string fenced_script(std::string_view body, bool when_full) {
  // A record's second word is a multiple of 4 until its server has all its copies.
  return fmt::format(R"(#!lua{0}
local home, database, relies = string.match(ARGV[2], '(%d+) (%d+) (%d)')
redis.call('SELECT', home)
local seen = redis.call('GET', '{1}')
if seen ~= ARGV[1] then
  local fleet, number = string.match(seen or '', '^(%x+) (%d+) ')
  local own_fleet, own_number = string.match(ARGV[1], '^(%x+) (%d+) ')
  local refused = fleet ~= own_fleet or tonumber(number) >= tonumber(own_number)
  if not refused and relies == '1' then
    local order = string.match(redis.call('GET', '{3}') or '', '^2 (%d+) ')
    refused = own_number - number > 1 or (order and order % 4 == 0)
  end
  if refused then return redis.error_reply('{2}' .. (seen or 'none')) end
  redis.call('SET', '{1}', ARGV[1])
end
redis.call('SELECT', database)
{4})",
                     when_full ? " flags=allow-oom" : "", epoch_key, refusal, record_key, body);
}

StoredEpoch::StoredEpoch(std::string_view text) {
  std::istringstream(std::string(text)) >> fleet >> number >> fingerprint;
}

Epoch::Epoch(const Cluster& ring, const std::string& fingerprint)
    : fleet_(ring.guard->fleet),
      number_(ring.guard->epoch),
      text_(fmt::format("{} {} {}", fleet_, number_, fingerprint)),
      home_(home_database(ring)),
      relies_on_copies_(ring.guard->phase == Phase::clean ||
                        ring.guard->phase == Phase::revert_clean) {}

Epoch::Standing Epoch::standing(std::string_view stored) const {
  if (stored == text_) return Standing::current;
  if (stored.empty()) return Standing::missing;
  const StoredEpoch other(stored);
  if (other.fleet != fleet_) return Standing::foreign;
  if (other.number == number_) return Standing::rival;
  return other.number < number_ ? Standing::older : Standing::newer;
}

bool Epoch::check(const Link& link, const RedisReply& stored) const {
  if (stored.failed()) link.checked(stored);
  std::string_view cause;
  switch (standing(stored.text)) {
    case Standing::current:
      return true;
    case Standing::older:
      return false;
    case Standing::newer:
      throw StaleEpoch{};
    case Standing::missing:
      cause = "it has no epoch, so it has lost its data or is not this fleet's";
      break;
    case Standing::foreign:
      cause = "it belongs to another guarded fleet";
      break;
    case Standing::rival:
      cause = "it is on another ring in the same epoch, so the ring was edited by hand";
      break;
  }
  throw Error(ErrorCode::conflict,
              fmt::format("{}: {}; `keywheel status STORE --live` says how to go on", link.server(),
                          cause));
}

void Epoch::append_eval(std::string& out, const std::string& script, int database,
                        std::size_t more) const {
  append_command(
      out,
      {"EVAL", script, "0", text_, fmt::format("{} {} {:d}", home_, database, relies_on_copies_)},
      more);
}

RedisReply Epoch::unfenced(const Link& link, RedisReply reply) const {
  if (!reply.failed() || !reply.text.starts_with(refusal)) return reply;
  const std::string seen = reply.text.substr(refusal.size());
  check(link, {.kind = RedisReply::Kind::string, .text = seen == "none" ? "" : seen});
  throw Error(ErrorCode::conflict,
              link.server() +
                  ": it has gone back to before the migration gave it its keys; `keywheel status "
                  "STORE --live` says how to go on");
}

void Epoch::raise(Link& link) const {
  static const std::string script = fenced_script("return 1", /*when_full=*/true);
  std::string command;
  append_eval(command, script, home_, 0);
  link.send(command);
  link.checked(unfenced(link, link.receive()));
}

}  // namespace keywheel::detail
