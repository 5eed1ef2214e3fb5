#include "writer.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

namespace proof {
namespace {

using keywheel::RedisReply;
using Kind = RedisReply::Kind;

/// A reply to every one of `reads`, although the slow link may fail some tries.
std::vector<RedisReply> read_all(const Sender& send, const std::vector<Command>& reads) {
  for (int tries = 0; tries < 50; ++tries) {
    std::vector<RedisReply> replies = send(reads);
    if (std::none_of(replies.begin(), replies.end(), std::mem_fn(&RedisReply::failed)))
      return replies;
  }
  throw std::runtime_error("the keys cannot be read back");
}

}  // namespace

std::string Ledger::counter_name(std::size_t index) const {
  return fmt::format("{}:counter:{}", prefix_, index);
}

void Ledger::record(const Command& command, const RedisReply& reply, Fault fault) {
  if (reply.kind == Kind::error) throw std::runtime_error(command.key + ": " + reply.text);
  ++(reply.kind == Kind::unknown ? unknown_ : reply.kind == Kind::not_run ? not_run_ : operations_);
  if (fault != Fault::none && ++faults_.at(static_cast<std::size_t>(fault)) <= 3) {
    fmt::print(stderr, "fault: {} gave {}\n", fmt::join(command.words(), " "),
               reply.kind == Kind::nil       ? "nil"
               : reply.kind == Kind::integer ? std::to_string(reply.integer)
                                             : reply.text);
  }
}

void Ledger::settle_counters(const Sender& send) {
  std::vector<Command> reads(counters.size());
  for (std::size_t i = 0; i < reads.size(); ++i) reads[i].key = counter_name(i);
  const std::vector<RedisReply> replies = read_all(send, reads);
  for (std::size_t i = 0; i < reads.size(); ++i)
    record(reads[i], replies[i], counters[i].settle(replies[i]));
}

std::string Ledger::json() const {
  const auto count = [&](Fault fault) {
    return faults_.at(static_cast<std::size_t>(fault)).load();
  };
  return fmt::format(R"({{"operations": {}, "unknown": {}, "not_run": {}, "lost_writes": {}, )"
                     R"("stale_reads": {}, "revived_keys": {}, "repeated_writes": {}}})",
                     operations_.load(), unknown_.load(), not_run_.load(), count(Fault::lost_write),
                     count(Fault::stale_read), count(Fault::revived_key),
                     count(Fault::repeated_write));
}

Writer::Writer(Ledger& ledger, Sender send, std::string prefix, std::size_t keys,
               std::uint64_t seed)
    : ledger_(ledger), send_(std::move(send)), prefix_(std::move(prefix)), random_(seed) {
  std::vector<Command> commands;
  for (std::size_t i = 0; i < keys; ++i) {
    active_.push_back(new_key());
    commands.push_back({Verb::set, keys_.back().name(), new_value()});
  }
  const std::vector<RedisReply> replies = send_(commands);
  for (std::size_t i = 0; i < keys; ++i)
    ledger_.record(commands[i], replies[i], keys_[i].observe(commands[i], replies[i]));
}

std::size_t Writer::new_key() {
  keys_.emplace_back(fmt::format("{}:{}", prefix_, keys_.size()));
  return keys_.size() - 1;
}

// Far enough apart that no run of INCRs turns one into another.
std::int64_t Writer::new_value() { return ++values_ * 1'000'000; }

Command Writer::random_command(const std::string& key) {
  const std::uint64_t roll = random_() % 100;
  if (roll < 35) return {Verb::get, key};
  if (roll < 65) return {Verb::incr, key};
  if (roll < 77) return {Verb::set, key, new_value()};
  if (roll < 89) return {Verb::del, key};
  return {Verb::expire, key, lifetime_step * static_cast<std::int64_t>(random_() % 6)};
}

void Writer::step() {
  struct Subject {
    bool shared;
    std::size_t index;
    std::int64_t floor;
  };
  const std::size_t depth = random_() % 2 == 0 ? 1 : 2 + random_() % 255;
  std::vector<Command> commands;
  std::vector<Subject> subjects;
  for (std::size_t i = 0; i < depth; ++i) {
    if (random_() % 8 == 0) {
      const std::size_t index = random_() % ledger_.counters.size();
      commands.push_back(
          {random_() % 3 == 0 ? Verb::get : Verb::incr, ledger_.counter_name(index)});
      subjects.push_back({true, index, ledger_.counters[index].floor()});
      continue;
    }
    // Busy keys race with the mover. Quiet ones are left for it alone to move.
    const double place = std::pow(static_cast<double>(random_() % 65'536) / 65'536, 3);
    std::size_t& index =
        active_[static_cast<std::size_t>(place * static_cast<double>(active_.size()))];
    if (!keys_[index].is_certain()) index = new_key();
    commands.push_back(random_command(keys_[index].name()));
    subjects.push_back({false, index, 0});
  }
  const std::vector<RedisReply> replies = send_(commands);
  for (std::size_t i = 0; i < depth; ++i) {
    const auto [shared, index, floor] = subjects[i];
    ledger_.record(commands[i], replies[i],
                   shared ? ledger_.counters[index].observe(commands[i].verb, floor, replies[i])
                          : keys_[index].observe(commands[i], replies[i]));
  }
}

void Writer::read_back(const Sender& send) {
  constexpr std::size_t batch = 500;
  for (std::size_t first = 0; first < keys_.size(); first += batch) {
    std::vector<Command> reads;
    for (std::size_t i = first; i < std::min(first + batch, keys_.size()); ++i) {
      for (const Verb verb : {Verb::get, Verb::ttl}) reads.push_back({verb, keys_[i].name()});
    }
    const std::vector<RedisReply> replies = read_all(send, reads);
    for (std::size_t i = 0; i < reads.size(); ++i) {
      const Fault fault = keys_[first + i / 2].observe(reads[i], replies[i]);
      // The fleet is at rest, so a wrong value is there to stay.
      ledger_.record(reads[i], replies[i], fault == Fault::stale_read ? Fault::lost_write : fault);
    }
  }
}

}  // namespace proof
