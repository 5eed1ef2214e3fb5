#include "fence/scripts.hpp"

#include <fmt/format.h>

#include "wire/redis/write.hpp"

namespace keywheel::detail {

const std::string_view import_body = R"(
local marks, mode = ARGV[3], ARGV[4]
local any_marked = redis.call('EXISTS', marks) == 1
local is_cache = string.find(marks, ':cache:', 1, true)
local is_closed = is_cache and redis.call('SISMEMBER', marks, marks) == 0
local pcall, passed_over = redis.pcall, {}
for i = 5, #ARGV, 3 do
  local key, expiry, result = ARGV[i], ARGV[i + 1], 0
  if is_closed or any_marked and redis.call('SISMEMBER', marks, key) == 1 then
    local is_lost = is_closed and mode == 'add' and expiry ~= 'keep'
      and redis.call('EXISTS', key) == 0
    result = {err = is_lost and 'it has lost its marks, so it takes no more copies' or ''}
  elseif expiry == 'gone' then
    result = pcall('UNLINK', key)
  elseif expiry == 'keep' then
  elseif mode == 'mark' and string.sub(expiry, 1, 1) == '?' then
    -- Without the record, what is here was left by something else.
    if redis.call('EXISTS', key) == 0 or not (is_cache or record()) then
      result = pcall('RESTORE', key, string.sub(expiry, 2), ARGV[i + 2], 'ABSTTL', 'REPLACE')
    end
    if is_cache then result = 0 end
  elseif mode == 'add' then
    result = pcall('RESTORE', key, expiry, ARGV[i + 2], 'ABSTTL')
  else
    result = pcall('RESTORE', key, expiry, ARGV[i + 2], 'ABSTTL', 'REPLACE')
  end
  if type(result) == 'table' and result.err then
    passed_over[#passed_over + 1] = {(i - 5) / 3, result.err}
  elseif mode == 'mark' then
    redis.call('SADD', marks, key)
  end
end
return passed_over)";

namespace {

constexpr std::string_view refusal = "FENCED at ";

// Lua's numbers are doubles, so a time past 2^53 goes the way of large keys, round the script.
constexpr std::string_view dump_body = R"(
local call, needed_mark, room, found = redis.call, ARGV[3], 1000000, {frozen()}
for i = 4, #ARGV do
  local key, expiry, payload = ARGV[i], -3, false
  if needed_mark == '' or call('SISMEMBER', needed_mark, key) == 1 then
    expiry = call('PEXPIRETIME', key)
  end
  if expiry >= -1 then
    local size = redis.pcall('MEMORY', 'USAGE', key)
    if expiry >= 2^53 or room < 0 or (type(size) == 'number' and size > 65536) then
      expiry = -4
    else
      payload = call('DUMP', key)
      room = room - #payload
    end
  end
  found[2 * i - 6], found[2 * i - 5] = expiry, payload
end
return found)";

constexpr std::string_view lease_body = R"(
if redis.call('SISMEMBER', ARGV[3], ARGV[4]) == 1 then return 2 end
return redis.call('SET', ARGV[5], 1, 'NX', 'PX', ARGV[6]) and 1 or 0)";

constexpr std::string_view flush_body = R"(
local kept = {}
for _, name in ipairs({'epoch', 'ring', 'migration', 'finished'}) do
  kept['__keywheel__:' .. name] = redis.call('GET', '__keywheel__:' .. name) or nil
end
local reply = redis.call('FLUSHDB', 'ASYNC')
for key, text in pairs(kept) do redis.call('SET', key, text) end
return reply)";

/// The arguments of `body` begin at ARGV[3]. The result is a word as it goes on the wire.
std::string fenced(std::string_view body, bool when_full = true) {
  // `relies` is 1 for Epoch::relies_on_copies, and 2 for a fixed epoch.
  // A record's second word is a multiple of 4 until its server has all its copies.
  const std::string script =
      fmt::format(R"(#!lua{0}
local home, database, relies = string.match(ARGV[2], '(%d+) (%d+) (%d)')
redis.call('SELECT', home)
local seen = redis.call('GET', '{1}') or ''
if seen ~= ARGV[1] and not (relies == '2' and (string.match(seen, '^%x+ (.*)') or ARGV[1]) == ARGV[1]) then
  local fleet, number = string.match(seen, '^(%x+) (%d+) ')
  local own_fleet, own_number = string.match(ARGV[1], '^(%x+) (%d+) ')
  local refused = not fleet or fleet ~= own_fleet or tonumber(number) >= tonumber(own_number)
  if not refused and relies == '1' then
    local order = string.match(redis.call('GET', '{3}') or '', '^2 (%d+) ')
    refused = own_number - number > 1 or (order and order % 4 == 0)
  end
  if refused then return redis.error_reply('{2}<' .. seen .. '>') end
  redis.call('SET', '{1}', ARGV[1])
end
if database ~= home then redis.call('SELECT', database) end
local function record()
  redis.call('SELECT', home)
  local text = redis.call('GET', '{3}')
  redis.call('SELECT', database)
  return text
end
local function frozen() return string.find(record() or '', '"frozen":true', 1, true) and 1 or 0 end
{4})",
                  when_full ? " flags=allow-oom" : "", epoch_key, refusal, record_key, body);
  std::string word;
  append_word(word, script);
  return word;
}

}  // namespace

void append_script(std::string& out, Script script, const Epoch& epoch, int database,
                   std::size_t more) {
  static const std::array texts{fenced("return frozen()"),
                                fenced("return redis.pcall(unpack(ARGV, 3))"),
                                fenced("redis.setresp(3) return redis.pcall(unpack(ARGV, 3))"),
                                fenced(flush_body),
                                fenced(dump_body),
                                fenced(lease_body),
                                fenced(import_body, /*when_full=*/false),
                                fenced(import_body)};
  append_command(out, {"EVAL"}, 4 + more);
  out += texts.at(static_cast<std::size_t>(script));
  append_word(out, "0");
  append_word(out, epoch.is_fixed() ? "1 " + epoch.fixed_fingerprint() : epoch.text());
  append_word(out, fmt::format("{} {} {:d}", epoch.home(), database,
                               epoch.is_fixed() ? 2 : int{epoch.relies_on_copies()}));
}

std::optional<std::string_view> fenced_at(std::string_view error) noexcept {
  if (!error.starts_with(refusal) || error.size() < refusal.size() + 2) return std::nullopt;
  return error.substr(refusal.size() + 1, error.size() - refusal.size() - 2);
}

}  // namespace keywheel::detail
