#pragma once

// What the keys must hold, given the replies so far.

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <keywheel/redis_reply.hpp>

namespace proof {

/// Lifetimes are multiples of this many seconds, so none ends or is mistaken for another in a run.
constexpr std::int64_t lifetime_step = 100'000;

enum class Verb : std::uint8_t { get, ttl, incr, set, del, expire };

struct Command {
  Verb verb = Verb::get;
  std::string key{};
  /// The value for SET; the seconds for EXPIRE, where 0 deletes the key.
  std::int64_t argument = 0;

  [[nodiscard]] std::vector<std::string> words() const;
};

enum class Fault : std::uint8_t { none, lost_write, stale_read, revived_key, repeated_write };

/// A key that only one thread uses.
class OwnedKey {
 public:
  explicit OwnedKey(std::string name) : name_(std::move(name)) {}

  [[nodiscard]] const std::string& name() const { return name_; }
  /// False once a write's reply is lost. That write may land at any later time, so the key must
  /// get no new commands but the last reads. Also false after a fault.
  [[nodiscard]] bool is_certain() const { return unanswered_.empty() && !faulty_; }

  /// Takes each reply in order. A key reports one fault at most.
  [[nodiscard]] Fault observe(const Command& command, const keywheel::RedisReply& reply);

 private:
  struct State {
    std::optional<std::int64_t> value{};
    std::int64_t lifetime = 0;

    [[nodiscard]] State after(const Command& command) const;
    [[nodiscard]] bool explains(const Command& command, const keywheel::RedisReply& reply) const;
    auto operator<=>(const State&) const = default;
  };

  void allow_for_unanswered();

  std::string name_;
  std::vector<State> possible_{State{}};
  std::vector<Command> unanswered_;
  bool faulty_ = false;
};

/// A key that all threads increment and read.
class SharedCounter {
 public:
  /// The highest value that any thread has been told. No command sent later may see less.
  [[nodiscard]] std::int64_t floor() const { return floor_; }

  /// For an INCR or GET that was sent when floor() was `floor`.
  [[nodiscard]] Fault observe(Verb verb, std::int64_t floor, const keywheel::RedisReply& reply);
  /// For a GET after all threads have ended.
  [[nodiscard]] Fault settle(const keywheel::RedisReply& reply) const;

 private:
  std::atomic<std::int64_t> floor_{0};
  std::atomic<std::int64_t> answered_{0};
  std::atomic<std::int64_t> unanswered_{0};
};

}  // namespace proof
