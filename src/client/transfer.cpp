#include "client/transfer.hpp"

namespace keywheel::detail {
namespace {

// After the name of the marks and whether to mark come triples of key, expiry and payload. Expiry
// is a time in milliseconds, 0 for none, 'gone' for a key that does not exist, or 'keep' to leave
// it as it is. Returns each key that failed, and why.
constexpr std::string_view import_body = R"(
local marks, mark = ARGV[3], ARGV[4] == '1'
local any_marked = redis.call('EXISTS', marks) == 1
local failures = {}
for i = 5, #ARGV, 3 do
  local key, expiry = ARGV[i], ARGV[i + 1]
  if not any_marked or redis.call('SISMEMBER', marks, key) == 0 then
    local result = 0
    if expiry == 'gone' then
      result = redis.pcall('UNLINK', key)
    elseif expiry ~= 'keep' then
      result = redis.pcall('RESTORE', key, expiry, ARGV[i + 2], 'REPLACE', 'ABSTTL')
    end
    if type(result) == 'table' and result.err then
      failures[#failures + 1] = {key, result.err}
    elseif mark then
      redis.call('SADD', marks, key)
    end
  end
end
return failures)";

/// Gathers keys by target, and imports them whenever they take much memory.
class Imports {
 public:
  Imports(Links& links, const Topology& topology, int database, bool mark)
      : links_(links), topology_(topology), database_(database), mark_(mark) {}

  void add(std::string_view key, std::string_view expiry, std::string_view payload) {
    Batch& batch = batches_[topology_.change.target(key)];
    for (const std::string_view word : {key, expiry, payload}) append_word(batch.words, word);
    ++batch.keys;
    result_.keys += payload.empty() ? 0 : 1;
    result_.bytes += payload.size();
    constexpr std::size_t most_bytes = std::size_t{1} << 20;
    waiting_bytes_ += key.size() + payload.size();
    if (waiting_bytes_ >= most_bytes) flush();
  }

  Transferred finish() && {
    flush();
    return std::move(result_);
  }

 private:
  struct Batch {
    std::string words;
    std::size_t keys = 0;
  };

  void flush() {
    // Going back only replaces what the target once held, and must work however full it is.
    static const std::array scripts{fenced_script(import_body, false),
                                    fenced_script(import_body, true)};
    for (const auto& [target, batch] : batches_) {
      std::string head;
      topology_.epoch.append_eval(head, scripts[topology_.phase == Phase::revert ? 1 : 0],
                                  database_, 2 + 3 * batch.keys);
      append_word(head, topology_.marks());
      append_word(head, mark_ ? "1" : "0");
      links_.to(target, database_).send(head + batch.words);
    }
    for (const auto& [target, batch] : batches_) {
      Link& link = links_.to(target, database_);
      RedisReply failures = link.checked(topology_.epoch.unfenced(link, link.receive()));
      for (RedisReply& failure : failures.items) {
        result_.failures.push_back(
            {std::move(failure.items.at(0).text), target + ": " + failure.items.at(1).text});
        result_.keys -= std::min<std::uint64_t>(result_.keys, 1);
      }
    }
    batches_.clear();
    waiting_bytes_ = 0;
  }

  Links& links_;
  const Topology& topology_;
  int database_;
  bool mark_;
  std::map<std::string, Batch> batches_;
  std::size_t waiting_bytes_ = 0;
  Transferred result_;
};

}  // namespace

Transferred transfer(Links& links, const Topology& topology, const std::string& source,
                     int database, Words keys, bool mark) {
  // What is read below needs no second check. The source changes again only in a later epoch, and
  // before it does, that epoch reaches the target, which then refuses the import.
  Link& link = links.to(source, database);
  topology.epoch.raise(link);
  const bool reverting = topology.phase == Phase::revert;
  std::string commands;
  for (const std::string_view key : keys) {
    if (reverting) append_command(commands, {"SISMEMBER", move_marks, key});
    append_command(commands, {"DUMP", key});
    append_command(commands, {"PEXPIRETIME", key});
  }
  link.send(commands);

  Imports imports(links, topology, database, mark);
  for (const std::string_view key : keys) {
    // A key that the move never marked still has its true value on its first owner.
    const bool untouched = reverting && link.checked(link.receive()).integer == 0;
    const RedisReply payload = link.checked(link.receive());
    const std::int64_t expiry = link.checked(link.receive()).integer;
    if (untouched) {
      imports.add(key, "keep", "");
    } else if (payload.kind == RedisReply::Kind::nil || expiry == -2) {
      imports.add(key, "gone", "");
    } else {
      imports.add(key, std::to_string(std::max<std::int64_t>(expiry, 0)), payload.text);
    }
  }
  return std::move(imports).finish();
}

}  // namespace keywheel::detail
