#include "client/command_table.hpp"

#include <algorithm>

#include <fmt/core.h>

#include <keywheel/error.hpp>

#include "client/change.hpp"
#include "core/text.hpp"

namespace keywheel::detail {
namespace {

[[noreturn]] void refuse(std::string_view command, std::string_view reason) {
  throw Error(ErrorCode::invalid,
              fmt::format("the command {} is refused: {}", detail::quoted(command), reason));
}

bool has_flag(const RedisReply& flags, std::string_view name) {
  return std::any_of(flags.items.begin(), flags.items.end(),
                     [&](const RedisReply& flag) { return flag.text == name; });
}

}  // namespace

CommandTable::CommandTable(const RedisReply& commands) {
  for (const RedisReply& command : commands.items) add(command);
}

void CommandTable::add(const RedisReply& command) {
  // Name, arity, flags, first key, last key, step, categories, tips, key specifications,
  // subcommands.
  const std::vector<RedisReply>& fields = command.items;
  if (fields.size() < 10)
    throw Error(ErrorCode::invalid, "the server's command table is that of a Redis before 7.0");
  const std::string name = lower_case(fields[0].text);
  const RedisReply& flags = fields[2];
  Entry entry{.arity = fields[1].integer,
              .first_key = fields[3].integer,
              .last_key = fields[4].integer,
              .key_step = std::max<std::int64_t>(fields[5].integer, 1),
              .has_subcommands = !fields[9].items.empty(),
              .movable_keys = has_flag(flags, "movablekeys"),
              .traits = {.writes = !has_flag(flags, "readonly"),
                         .frees = has_flag(flags, "write") && !has_flag(flags, "denyoom"),
                         .is_mget = name == "mget"}};
  if (name == "xread" || name == "xreadgroup") {
    entry.unsafe_words = {"block"};
  } else if (has_flag(flags, "blocking")) {
    entry.refusal = "it blocks, and would go on waiting on a server that has lost the key";
  } else if (has_flag(flags, "pubsub") || name == "watch") {
    entry.refusal = "it needs a connection of its own";
  } else if (has_flag(flags, "admin") || name == "migrate" || name == "move") {
    entry.refusal = "it reaches beyond the key's own server and database";
  } else if (name == "sort" || name == "sort_ro") {
    entry.unsafe_words = {"by", "get"};
    entry.unsafe_from = 2;
  } else if (name == "copy") {
    entry.unsafe_words = {"db"};
    entry.unsafe_from = 3;
  }
  entries_.emplace(name, std::move(entry));
  for (const RedisReply& subcommand : fields[9].items) add(subcommand);
}

const std::pair<const std::string, CommandTable::Entry>& CommandTable::find(Words words) const {
  std::string name = lower_case(words[0]);
  auto found = entries_.find(name);
  if (found != entries_.end() && found->second.has_subcommands && words.size() > 1) {
    found = entries_.find(name += "|" + lower_case(words[1]));
  }
  if (found == entries_.end()) refuse(name, "the server has no such command");
  return *found;
}

CommandTraits CommandTable::inspect(Words words, std::vector<std::string_view>& keys,
                                    const std::function<RedisReply(Words)>& ask) const {
  const auto& [name, entry] = find(words);
  if (!entry.refusal.empty()) refuse(name, entry.refusal);
  const std::int64_t count = std::ssize(words);
  if (entry.arity > 0 ? count != entry.arity : count < -entry.arity)
    refuse(name, "it has the wrong number of arguments");
  for (const std::string_view unsafe : entry.unsafe_words) {
    for (const std::string_view word : words.subspan(entry.unsafe_from)) {
      if (lower_case(word) == unsafe)
        refuse(name,
               "with " + detail::quoted(word) + " it blocks, or uses keys that it does not name");
    }
  }

  // The server names the first of these as the key, and writes to the last.
  const auto stores = [](std::string_view word) {
    return lower_case(word) == "store" || lower_case(word) == "storedist";
  };
  if (name.starts_with("georadius") && std::count_if(words.begin() + 2, words.end(), stores) > 1)
    refuse(name, "it has STORE twice");

  const std::size_t before = keys.size();
  if (entry.movable_keys) {
    for (const RedisReply& key : ask(words).items) {
      const auto word = std::find(words.begin(), words.end(), key.text);
      if (word != words.end() && keys.size() - before < words.size()) keys.push_back(*word);
    }
  } else if (entry.first_key > 0) {
    const std::int64_t last =
        std::min(entry.last_key < 0 ? count + entry.last_key : entry.last_key, count - 1);
    for (std::int64_t i = entry.first_key; i <= last; i += entry.key_step) keys.push_back(words[i]);
  }
  if (keys.size() == before) refuse(name, "it names no key, so it has no one server");
  for (std::size_t i = before; i < keys.size(); ++i) {
    if (keys[i].starts_with(reserved_prefix))
      refuse(name, fmt::format("keys that begin with {} are keywheel's", reserved_prefix));
  }
  return entry.traits;
}

}  // namespace keywheel::detail
