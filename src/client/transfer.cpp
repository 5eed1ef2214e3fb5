#include "client/transfer.hpp"

namespace keywheel::detail {

const std::string_view import_body = R"(
local marks, mode = ARGV[3], ARGV[4]
local any_marked = redis.call('EXISTS', marks) == 1
local pcall, passed_over = redis.pcall, {}
for i = 5, #ARGV, 3 do
  local key, expiry, result = ARGV[i], ARGV[i + 1], 0
  if any_marked and redis.call('SISMEMBER', marks, key) == 1 then
    result = {err = ''}
  elseif expiry == 'gone' then
    result = pcall('UNLINK', key)
  elseif expiry == 'keep' then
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

/// `words` holds the script's triple for each of `keys`.
void import(Link& target, const Topology& topology, Words keys, std::string_view words,
            bool when_full, std::vector<PullFailure>& failures) {
  static const std::array scripts{fenced_script(import_body, false),
                                  fenced_script(import_body, true)};
  std::string command;
  topology.epoch.append_eval(command, scripts[when_full ? 1 : 0], target.database(),
                             2 + 3 * keys.size());
  append_word(command, topology.marks());
  append_word(command, "mark");
  target.send(command.append(words));
  const RedisReply reply = topology.epoch.unfenced(target, target.receive());
  if (reply.failed() && reply.text.starts_with("OOM ")) {
    for (const std::string_view key : keys)
      failures.push_back({std::string(key), target.server() + ": " + reply.text, true});
    return;
  }
  for (const RedisReply& item : target.checked(reply).items) {
    const auto position = static_cast<std::size_t>(item.items.at(0).integer);
    const std::string& error = item.items.at(1).text;
    if (!error.empty() && position < keys.size())
      failures.push_back({std::string(keys[position]), target.server() + ": " + error});
  }
}

}  // namespace

std::vector<PullFailure> pull_keys(Links& links, const Topology& topology,
                                   const std::string& source, const std::string& target,
                                   int database, Words keys, bool when_full) {
  // What is read below needs no second check. The source changes again only in a later epoch, and
  // before it does, that epoch reaches the target, which then refuses the import.
  Link& link = links.to(source, database);
  topology.epoch.raise(link);
  const bool reverting = topology.phase == Phase::revert;
  std::string commands;
  for (const std::string_view key : keys) {
    if (reverting) append_command(commands, {"SISMEMBER", move_marks, key});
    append_command(commands, {"PEXPIRETIME", key});
    append_command(commands, {"DUMP", key});
  }
  link.send(commands);

  std::vector<PullFailure> failures;
  std::string words;
  for (std::size_t first = 0, i = 0; i < keys.size(); ++i) {
    // A key that the move never marked still has its true value on its first owner.
    const bool untouched = reverting && link.checked_part().integer == 0;
    const std::int64_t expiry = link.checked_part().integer;
    const ReplyPart payload = link.checked_part();
    const bool exists = !untouched && payload.kind != RedisReply::Kind::nil && expiry != -2;
    // Going forward, a copy with no original is all that is left of a source that lost its data.
    const std::string_view lacking = reverting && !untouched ? "gone" : "keep";
    append_word(words, keys[i]);
    append_word(words, exists ? std::to_string(std::max<std::int64_t>(expiry, 0)) : lacking);
    append_word(words, exists ? payload.text : "");
    constexpr std::size_t most_bytes = std::size_t{1} << 19;
    if (words.size() < most_bytes && i + 1 < keys.size()) continue;
    // Going back only replaces what the target once held, and must work however full it is.
    import(links.to(target, database), topology, keys.subspan(first, i + 1 - first), words,
           when_full || reverting, failures);
    words.clear();
    first = i + 1;
  }
  link.release();
  return failures;
}

}  // namespace keywheel::detail
