#include "model.hpp"

#include <algorithm>
#include <chrono>

#include "items.hpp"

namespace proof {
namespace {

using keywheel::RedisReply;
using Kind = RedisReply::Kind;

constexpr std::size_t longest_stream = 4;

std::int64_t count_in(const RedisReply& reply) {
  return reply.kind == Kind::string ? std::stoll(reply.text) : reply.integer;
}

std::vector<std::string> read_words(Type type, const std::string& key) {
  if (type == Type::string) return {"GET", key};
  if (type == Type::hash) return {"HGETALL", key};
  if (type == Type::list) return {"LRANGE", key, "0", "-1"};
  if (type == Type::set) return {"SMEMBERS", key};
  if (type == Type::sorted_set) return {"ZRANGE", key, "0", "-1", "WITHSCORES"};
  return {"XRANGE", key, "-", "+"};
}

}  // namespace

bool has_verb(Type type, Verb verb) {
  if (is_item(type))
    return verb != Verb::take && verb != (type == Type::number ? Verb::extend : Verb::bump);
  if (verb >= Verb::add) return false;
  if (verb == Verb::take) return type != Type::string && type != Type::stream;
  return verb != Verb::bump || type == Type::string || type == Type::hash ||
         type == Type::sorted_set;
}

std::int64_t now() {
  using namespace std::chrono;
  return duration_cast<milliseconds>(system_clock::now().time_since_epoch()).count();
}

std::vector<std::string> Command::words() const {
  if (is_item(type)) return item_words(*this);
  const std::string name = std::to_string(field);
  const std::string value = std::to_string(argument);
  switch (verb) {
    case Verb::read:
      return read_words(type, key);
    case Verb::ttl:
      return {"PTTL", key};
    case Verb::put:
      if (type == Type::string) return {"SET", key, value};
      if (type == Type::hash) return {"HSET", key, name, value};
      if (type == Type::list) return {"RPUSH", key, value};
      if (type == Type::set) return {"SADD", key, name};
      if (type == Type::sorted_set) return {"ZADD", key, value, name};
      return {"XADD", key, "MAXLEN", std::to_string(longest_stream), "*", name, value};
    case Verb::bump:
      if (type == Type::string) return {"INCR", key};
      if (type == Type::hash) return {"HINCRBY", key, name, "1"};
      return {"ZINCRBY", key, "1", name};
    case Verb::take:
      if (type == Type::list) return {"LPOP", key};
      return {type == Type::hash ? "HDEL" : type == Type::set ? "SREM" : "ZREM", key, name};
    case Verb::del:
      return {"DEL", key};
    default:
      return {"PEXPIREAT", key, value};
  }
}

std::string spelled(const Command& command, const RedisReply& reply) {
  if (reply.kind == Kind::integer) return std::to_string(reply.integer);
  // The server chooses an entry's ID.
  if (command.type == Type::stream && reply.kind == Kind::string) return "ID";
  if (reply.kind != Kind::array) return reply.text;
  const bool has_pairs = command.type == Type::hash || command.type == Type::sorted_set;
  std::vector<std::string> items;
  for (std::size_t i = 0; i < reply.items.size(); i += has_pairs ? 2 : 1) {
    if (command.type == Type::stream) {
      const std::vector<RedisReply>& entry = reply.items[i].items.at(1).items;
      items.push_back(entry.at(0).text + '=' + entry.at(1).text);
    } else {
      items.push_back(reply.items[i].text + (has_pairs ? '=' + reply.items.at(i + 1).text : ""));
    }
  }
  if (has_pairs || command.type == Type::set) std::sort(items.begin(), items.end());
  std::string text;
  for (const std::string& item : items) text += item + ' ';
  return text;
}

bool is_miss(const Command& command, const RedisReply& reply) {
  if (command.verb == Verb::ttl) return reply.integer == -2;
  return command.verb == Verb::read &&
         (reply.kind == Kind::nil || (reply.kind == Kind::array && reply.items.empty()));
}

void OwnedKey::State::vanish() {
  items.clear();
  deadline = 0;
}

std::string OwnedKey::State::contents(Type type) const {
  std::string text;
  for (const auto& [field, value] : items) {
    if (type == Type::string) return std::to_string(value);
    if (is_item(type)) {
      text += (text.empty() ? std::to_string(field) + '=' : ",") + std::to_string(value);
      continue;
    }
    if (type != Type::list) text += std::to_string(field);
    if (type != Type::list && type != Type::set) text += '=';
    if (type != Type::set) text += std::to_string(value);
    text += ' ';
  }
  return text;
}

std::string OwnedKey::State::run(const Command& command) {
  const Type type = command.type;
  if (command.verb == Verb::read) return contents(type);
  if (command.verb == Verb::del || command.verb == Verb::expire) {
    if (items.empty()) return "0";
    deadline = command.argument;
    if (command.verb == Verb::del) vanish();
    return "1";
  }
  if (is_item(type)) return run_on_item(command);

  const bool is_queue = type == Type::list || type == Type::stream;
  const std::int64_t field = type == Type::string ? 0 : command.field;
  auto place = std::ranges::find_if(
      items, [&](const auto& item) { return is_queue || item.first >= field; });
  const bool found = place != items.end() && (is_queue || place->first == field);
  if (command.verb == Verb::take) {
    if (!found) return is_queue ? "" : "0";
    const std::int64_t value = place->second;
    items.erase(place);
    if (items.empty()) vanish();
    return is_queue ? std::to_string(value) : "1";
  }
  if (is_queue) {
    items.emplace_back(field, command.argument);
    if (type == Type::list) return std::to_string(items.size());
    if (items.size() > longest_stream) items.erase(items.begin());
    return "ID";
  }
  if (!found) place = items.emplace(place, field, 0);
  if (command.verb == Verb::bump) return std::to_string(++place->second);
  place->second = command.argument;
  if (type != Type::string) return found ? "0" : "1";
  deadline = 0;
  return "OK";
}

bool OwnedKey::State::explains(const Command& command, const RedisReply& reply, Interval when) {
  if (command.verb == Verb::ttl) return explains_ttl(reply.integer, when);
  // An item that has moved has a new CAS id, though it has not changed.
  if (command.verb == Verb::swap && reply.integer == -1) return !items.empty();
  return run(command) == spelled(command, reply);
}

bool OwnedKey::State::explains_ttl(std::int64_t left, Interval when) const {
  if (deadline == 0) return left == (items.empty() ? -2 : -1);
  return left >= std::max<std::int64_t>(0, deadline - when.answered) &&
         left <= deadline - when.sent;
}

// Redis's clock is read in whole milliseconds. memcached's ticks once a second, at another moment
// on each server, so each move can shift a deadline by a second, and an older one has moved more.
Interval OwnedKey::widened(Interval when) const {
  const std::int64_t slack = is_item(type_) ? 5000 + (when.answered - deadline_set_) / 10 : 2;
  return {when.sent - slack, when.answered + slack};
}

void OwnedKey::pass_time(Interval when) {
  const auto allow = [&](State state) {
    if (std::ranges::find(possible_, state) == possible_.end())
      possible_.push_back(std::move(state));
  };
  // NOLINTNEXTLINE(modernize-loop-convert): the vector grows meanwhile.
  for (std::size_t i = 0; i < possible_.size(); ++i) {
    const std::int64_t deadline = possible_[i].deadline;
    if (is_cached_ || (deadline != 0 && deadline <= when.answered))
      allow({.landed = possible_[i].landed});
    for (std::size_t write = 0; write < unanswered_.size(); ++write) {
      if ((possible_[i].landed & (1U << write)) != 0) continue;
      State next = possible_[i];
      next.landed |= 1U << write;
      next.run(unanswered_[write]);
      allow(std::move(next));
    }
  }
  std::erase_if(possible_, [&](const State& state) {
    return state.deadline != 0 && state.deadline < when.sent;
  });
}

Fault OwnedKey::observe(const Command& command, const RedisReply& reply, Interval when) {
  if (faulty_ || reply.kind == Kind::not_run) return Fault::none;
  if (reply.kind == Kind::unknown) {
    unanswered_.push_back(command);
    return Fault::none;
  }
  // This says nothing of the key: a proxy also gives a miss while it cannot reach the server.
  if (is_cached_ && is_miss(command, reply)) return Fault::none;

  if (command.wants_id) last_seen_ = {reply.integer, reply.text, when.sent};

  if (command.verb == Verb::expire) deadline_set_ = when.sent;
  when = widened(when);
  pass_time(when);
  const bool was_absent =
      std::ranges::all_of(possible_, [](const State& state) { return state.items.empty(); });
  std::vector<State> fitting;
  for (State& state : possible_) {
    if (state.explains(command, reply, when) && std::ranges::find(fitting, state) == fitting.end())
      fitting.push_back(std::move(state));
  }
  possible_ = std::move(fitting);
  if (!possible_.empty()) return Fault::none;
  faulty_ = true;
  if (was_absent) return Fault::revived_key;
  return command.writes() || is_miss(command, reply) ? Fault::lost_write : Fault::stale_read;
}

Fault SharedCounter::observe(Verb verb, std::int64_t floor, const RedisReply& reply) {
  if (reply.kind == Kind::unknown) ++unanswered_;
  if (reply.failed()) return Fault::none;
  const std::int64_t count = count_in(reply);
  for (std::int64_t seen = floor_; seen < count && !floor_.compare_exchange_weak(seen, count);) {
  }
  if (verb == Verb::read) return count < floor ? once(Fault::stale_read) : Fault::none;
  ++answered_;
  return count <= floor ? once(Fault::lost_write) : Fault::none;
}

Fault SharedCounter::settle(const RedisReply& reply) {
  const std::int64_t count = count_in(reply);
  if (count < std::max<std::int64_t>(answered_, floor_)) return once(Fault::lost_write);
  return count > answered_ + unanswered_ ? once(Fault::repeated_write) : Fault::none;
}

}  // namespace proof
