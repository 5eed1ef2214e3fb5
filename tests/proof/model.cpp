#include "model.hpp"

#include <algorithm>

namespace proof {
namespace {

using keywheel::RedisReply;
using Kind = RedisReply::Kind;

bool shows_a_value(Verb verb, const RedisReply& reply) {
  if (verb == Verb::get) return reply.kind == Kind::string;
  if (verb == Verb::ttl) return reply.integer != -2;
  return reply.integer > (verb == Verb::incr ? 1 : 0);
}

std::int64_t count_in(const RedisReply& reply) {
  return reply.kind == Kind::string ? std::stoll(reply.text) : reply.integer;
}

}  // namespace

std::vector<std::string> Command::words() const {
  switch (verb) {
    case Verb::get:
      return {"GET", key};
    case Verb::ttl:
      return {"TTL", key};
    case Verb::incr:
      return {"INCR", key};
    case Verb::set:
      return {"SET", key, std::to_string(argument)};
    case Verb::del:
      return {"DEL", key};
    case Verb::expire:
      break;
  }
  return {"EXPIRE", key, std::to_string(argument)};
}

OwnedKey::State OwnedKey::State::after(const Command& command) const {
  switch (command.verb) {
    case Verb::incr:
      return {value.value_or(0) + 1, lifetime};
    case Verb::set:
      return {command.argument, 0};
    case Verb::del:
      return {};
    case Verb::expire:
      return value && command.argument > 0 ? State{value, command.argument} : State{};
    default:
      return *this;
  }
}

bool OwnedKey::State::explains(const Command& command, const RedisReply& reply) const {
  switch (command.verb) {
    case Verb::get:
      return value ? reply.text == std::to_string(*value) : reply.kind == Kind::nil;
    case Verb::ttl:
      if (lifetime == 0) return reply.integer == (value ? -1 : -2);
      // A move may round the time left up.
      return reply.integer <= lifetime + 1 && reply.integer > lifetime - lifetime_step / 2;
    case Verb::incr:
      return reply.integer == value.value_or(0) + 1;
    case Verb::set:
      return reply.text == "OK";
    default:
      return reply.integer == (value ? 1 : 0);
  }
}

void OwnedKey::allow_for_unanswered() {
  for (const Command& command : unanswered_) {
    for (std::size_t i = possible_.size(); i-- > 0;)
      possible_.push_back(possible_[i].after(command));
    std::sort(possible_.begin(), possible_.end());
    possible_.erase(std::unique(possible_.begin(), possible_.end()), possible_.end());
  }
}

Fault OwnedKey::observe(const Command& command, const RedisReply& reply) {
  if (faulty_ || reply.kind == Kind::not_run) return Fault::none;
  if (reply.kind == Kind::unknown) {
    unanswered_.push_back(command);
    return Fault::none;
  }
  allow_for_unanswered();
  const bool was_absent = std::none_of(possible_.begin(), possible_.end(),
                                       [](const State& state) { return state.value.has_value(); });
  std::erase_if(possible_, [&](const State& state) { return !state.explains(command, reply); });
  for (State& state : possible_) state = state.after(command);
  if (!possible_.empty()) return Fault::none;
  faulty_ = true;
  if (was_absent && shows_a_value(command.verb, reply)) return Fault::revived_key;
  return command.verb == Verb::get ? Fault::stale_read : Fault::lost_write;
}

Fault SharedCounter::observe(Verb verb, std::int64_t floor, const RedisReply& reply) {
  if (reply.kind == Kind::unknown) ++unanswered_;
  if (reply.failed()) return Fault::none;
  const std::int64_t count = count_in(reply);
  for (std::int64_t seen = floor_; seen < count && !floor_.compare_exchange_weak(seen, count);) {
  }
  if (verb == Verb::get) return count < floor ? Fault::stale_read : Fault::none;
  ++answered_;
  return count <= floor ? Fault::lost_write : Fault::none;
}

Fault SharedCounter::settle(const RedisReply& reply) const {
  const std::int64_t count = count_in(reply);
  if (count < std::max<std::int64_t>(answered_, floor_)) return Fault::lost_write;
  return count > answered_ + unanswered_ ? Fault::repeated_write : Fault::none;
}

}  // namespace proof
