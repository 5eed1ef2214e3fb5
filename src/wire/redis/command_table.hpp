#pragma once

#include <unordered_map>

#include <keywheel/redis_reply.hpp>

#include "wire/redis/split.hpp"

namespace keywheel::detail {

/// What the protocol needs to know about one command.
struct CommandTraits {
  /// Anything that the server does not call read-only.
  bool writes = false;
  /// A plain write that a full server still takes, such as DEL.
  bool frees = false;
  /// EVAL, EVALSHA or FCALL, each of which has a twin that ends in _RO.
  bool is_script = false;
  /// Its third word is a cursor, which means something only to the server that gave it.
  bool has_cursor = false;
  SplitForm split{};
};

/// A server's own table of commands, which says where their keys are.
class CommandTable {
 public:
  /// From the reply to COMMAND. Throws ErrorCode::invalid if that has no key specifications.
  explicit CommandTable(const RedisReply& commands);

  /// Appends the command's keys to `keys`. It allocates nothing else.
  /// Throws ErrorCode::invalid, naming the command, if it is not safe on a sharded fleet.
  CommandTraits inspect(Words words, std::vector<std::string_view>& keys) const;

 private:
  /// One run of keys, as one of Redis's key specifications has it.
  struct KeySpec {
    /// The run is found from the word at this place, or with a keyword, from the one after the
    /// first such word from there on.
    std::int64_t from = 0;
    std::string keyword{};
    /// If not negative, the word this far on counts the keys, and `first` is how far on they begin.
    std::int64_t count_at = -1;
    std::int64_t first = 0;
    /// Otherwise how far on the last one is; if negative, how far from the end, within the first
    /// 1/`limit` of what is left.
    std::int64_t last = 0;
    std::int64_t limit = 0;
    std::int64_t step = 1;
  };
  /// Commands whose options must be read too.
  enum class Options : std::uint8_t { none, xread, sort, copy, georadius };

  struct Entry {
    std::int64_t arity = 0;
    bool has_subcommands = false;
    CommandTraits traits{};
    Options options = Options::none;
    std::vector<KeySpec> specs{};
    /// Why it is never run; empty if it may be.
    std::string_view refusal{};
  };
  struct NameHash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  /// By name in lower case; a subcommand is "object|encoding".
  using Entries = std::unordered_map<std::string, Entry, NameHash, std::equal_to<>>;

  void add(const RedisReply& command);
  static void read_specs(const std::string& name, const RedisReply& command, Entry& entry);
  [[nodiscard]] const Entries::value_type& find(Words words) const;
  static void append_keys(const KeySpec& spec, std::string_view name, Words words,
                          std::vector<std::string_view>& keys);
  static void check_options(Options options, std::string_view name, Words words,
                            std::vector<std::string_view>& keys);

  Entries entries_;
};

}  // namespace keywheel::detail
