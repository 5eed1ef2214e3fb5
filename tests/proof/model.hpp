#pragma once

// What the keys must hold, given the replies so far.

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include <keywheel/redis_reply.hpp>

namespace proof {

/// Redis's, and then memcached's items: one that is incremented, and one that is appended to.
enum class Type : std::uint8_t { string, hash, list, set, sorted_set, stream, number, text };

/// `put` stores or appends a value, `bump` adds one to a number, and `take` removes an element.
/// From `add` on they are only memcached's, where `extend` is `append` and `swap` is `cas`.
enum class Verb : std::uint8_t {
  read,
  ttl,
  put,
  bump,
  take,
  del,
  expire,
  add,
  replace,
  extend,
  swap
};

[[nodiscard]] inline bool is_item(Type type) { return type >= Type::number; }
[[nodiscard]] bool has_verb(Type type, Verb verb);

/// Milliseconds by the wall clock, which the servers share.
[[nodiscard]] std::int64_t now();

/// An item as it was read with its CAS id.
struct Sighting {
  std::int64_t id = 0;
  std::string contents{};
  std::int64_t time = 0;
};

struct Command {
  Verb verb = Verb::read;
  Type type = Type::string;
  std::string key{};
  /// A hash's field, a member of a set or sorted set, or an item's flags.
  std::int64_t field = 0;
  /// The value to store, or the deadline for `expire`.
  std::int64_t argument = 0;
  /// For memcached: whether to use the meta protocol, and whether a read asks for the CAS id.
  bool is_meta = false;
  bool wants_id = false;
  /// For `swap`.
  Sighting seen{};

  [[nodiscard]] bool writes() const { return verb != Verb::read && verb != Verb::ttl; }
  [[nodiscard]] std::vector<std::string> words() const;
};

/// The reply as the model spells it: sorted if it has no order, and empty for nil.
[[nodiscard]] std::string spelled(const Command& command, const keywheel::RedisReply& reply);
/// Whether a read found no key.
[[nodiscard]] bool is_miss(const Command& command, const keywheel::RedisReply& reply);

/// An answered command ran between these two readings of now().
struct Interval {
  std::int64_t sent = 0;
  std::int64_t answered = 0;
};

enum class Fault : std::uint8_t { none, lost_write, stale_read, revived_key, repeated_write };

/// A key that only one thread uses.
class OwnedKey {
 public:
  /// The most commands for one key in a pipeline. The model tries every order of those unanswered.
  static constexpr std::size_t most_at_once = 4;

  /// A key of a cache may vanish at any time, but what has vanished or been replaced never returns.
  OwnedKey(std::string name, Type type, bool is_cached)
      : name_(std::move(name)), type_(type), is_cached_(is_cached) {}

  [[nodiscard]] Command command(Verb verb) const { return {verb, type_, name_}; }
  /// False once a write's reply is lost. That write may land at any later time, so the key must
  /// get no new commands but the last reads. Also false after a fault.
  [[nodiscard]] bool is_certain() const { return unanswered_.empty() && !faulty_; }

  [[nodiscard]] bool has_unanswered_write() const { return !unanswered_.empty(); }
  [[nodiscard]] const Sighting& last_seen() const { return last_seen_; }

  /// Takes each reply in order. A key reports one fault at most.
  [[nodiscard]] Fault observe(const Command& command, const keywheel::RedisReply& reply,
                              Interval when);

 private:
  struct State {
    /// Fields and their values: by field, or for a list or stream by age. None if there is no key.
    /// An item has its flags and value, and then what has been appended.
    std::vector<std::pair<std::int64_t, std::int64_t>> items{};
    std::int64_t deadline = 0;
    /// A bit for each unanswered write that has run.
    unsigned landed = 0;

    /// Runs any command but `ttl`, and spells its reply.
    std::string run(const Command& command);
    /// The part of `run` for writes to memcached's values. It is in items.cpp.
    std::string run_on_item(const Command& command);
    /// Runs the command, and says whether it could have had this reply.
    [[nodiscard]] bool explains(const Command& command, const keywheel::RedisReply& reply,
                                Interval when);
    [[nodiscard]] std::string contents(Type type) const;
    [[nodiscard]] bool explains_ttl(std::int64_t left, Interval when) const;
    void vanish();
    bool operator==(const State&) const = default;
  };

  /// By as much as the key's deadline may seem off.
  [[nodiscard]] Interval widened(Interval when) const;
  /// Allows for expiry, eviction and unanswered writes, up to a command that ran `when`.
  void pass_time(Interval when);

  std::string name_;
  Type type_;
  bool is_cached_;
  std::vector<State> possible_{State{}};
  std::vector<Command> unanswered_;
  Sighting last_seen_;
  std::int64_t deadline_set_ = now();
  bool faulty_ = false;
};

/// A key that all threads increment and read. It too reports one fault at most.
class SharedCounter {
 public:
  /// The highest value that any thread has been told. No command sent later may see less.
  [[nodiscard]] std::int64_t floor() const { return floor_; }

  /// For an INCR or GET that was sent when floor() was `floor`.
  [[nodiscard]] Fault observe(Verb verb, std::int64_t floor, const keywheel::RedisReply& reply);
  /// For a GET after all threads have ended.
  [[nodiscard]] Fault settle(const keywheel::RedisReply& reply);

 private:
  Fault once(Fault fault) { return faulty_.exchange(true) ? Fault::none : fault; }

  std::atomic<bool> faulty_{false};
  std::atomic<std::int64_t> floor_{0};
  std::atomic<std::int64_t> answered_{0};
  std::atomic<std::int64_t> unanswered_{0};
};

}  // namespace proof
