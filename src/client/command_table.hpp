#pragma once

#include <unordered_map>

#include "client/link.hpp"

namespace keywheel::detail {

/// What the protocol needs to know about one command.
struct CommandTraits {
  /// Anything that the server does not call read-only.
  bool writes = false;
  /// A plain write that a full server still takes, such as DEL.
  bool frees = false;
  bool is_mget = false;
};

/// A server's own table of commands, which says where their keys are.
class CommandTable {
 public:
  /// From the reply to COMMAND.
  explicit CommandTable(const RedisReply& commands);

  /// Appends the command's keys, no more than it has words, to `keys`. `ask` runs COMMAND GETKEYS,
  /// for the few whose keys have no fixed places. Throws ErrorCode::invalid, naming the command, if
  /// it is not safe on a sharded fleet.
  CommandTraits inspect(Words words, std::vector<std::string_view>& keys,
                        const std::function<RedisReply(Words)>& ask) const;

 private:
  struct Entry {
    std::int64_t arity = 0;
    std::int64_t first_key = 0;
    std::int64_t last_key = 0;
    std::int64_t key_step = 0;
    bool has_subcommands = false;
    bool movable_keys = false;
    CommandTraits traits{};
    /// Why it is never run; empty if it may be.
    std::string_view refusal{};
    /// Words that make it unsafe, from this place on.
    std::vector<std::string_view> unsafe_words{};
    std::size_t unsafe_from = 0;
  };

  void add(const RedisReply& command);
  [[nodiscard]] const std::pair<const std::string, Entry>& find(Words words) const;

  /// By name in lower case; a subcommand is "object|encoding".
  std::unordered_map<std::string, Entry> entries_;
};

}  // namespace keywheel::detail
