// Running commands behind the fence.
//
// Writes go in MULTI under a WATCH on the epoch, which is renewed in the same round trip. Reads
// alone are followed by a GET of the epoch, and are thrown away if it is newer.

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "fence/machine.hpp"
#include "hash/xxh3.hpp"
#include "wire/redis/errors.hpp"

namespace keywheel::detail {
namespace {

using Kind = RedisReply::Kind;
using Standing = Epoch::Standing;
using Requests = std::span<Command* const>;

/// One transaction holds its server up for all of its commands.
constexpr std::size_t most_at_once = 2048;
/// After a pause the server may have closed the connection. Finding that out with a write in flight
/// would leave its outcome unknown.
constexpr std::chrono::milliseconds watch_lasts{500};

/// A cursor counts a table's buckets, which leaves room above it for a tag, within the 53 bits that
/// every language holds exactly.
constexpr int cursor_bits = 36;

/// Calls `visit` with the commands of each request: one, or parts of the same split one.
template <class Visit>
void for_each_request(Requests commands, const Visit& visit) {
  while (!commands.empty()) {
    std::size_t count = 1;
    while (commands[0]->split != nullptr && count < commands.size() &&
           commands[count]->split == commands[0]->split)
      ++count;
    visit(commands.first(count));
    commands = commands.subspan(count);
  }
}

/// Never 0. A key that has moved is in another table, in which its cursor would skip elements.
std::uint64_t cursor_tag(const Epoch& epoch, const std::string& server) {
  return 1 + (xxh3(server) + epoch.number()) % 0xFFFF;
}

std::uint64_t cursor_in(std::string_view word) {
  std::uint64_t cursor = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), cursor);
  return error == std::errc() && end == word.data() + word.size() ? cursor : UINT64_MAX;
}

/// A script that turned out to write, or to be one that may.
bool needs_to_write(std::string_view error) {
  return error.find("read-only script") != std::string_view::npos ||
         error.find("*_ro command") != std::string_view::npos;
}

}  // namespace

Item Machine::checked(const Lane& lane, FrameReader& replies) {
  const Item reply = replies.next();
  if (reply.kind == Kind::error) throw server_error(lane.address, reply.text);
  return reply;
}

void Machine::refused(Lane& lane, const Routes& routes, std::string_view stored) {
  if (&routes != routes_.get() || lane.wait) return;
  const Standing standing = epoch().standing(stored);
  if (standing == Standing::missing && now_ < guard_arrives_until_) {
    lane.paused_until = now_ + std::chrono::milliseconds(20);
    return;
  }
  std::string_view cause = "it is on a newer ring than the store has";
  if (standing == Standing::missing)
    cause = "it has no epoch, so it has lost its data or is not this fleet's";
  if (standing == Standing::foreign) cause = "it belongs to another guarded fleet";
  if (standing == Standing::rival)
    cause = "it is on another ring in the same epoch, so the ring was edited by hand";
  if (standing == Standing::older)
    cause = "it has gone back to before the migration gave it its keys";
  lane.wait = {
      now_ + options_.timeout,
      fmt::format("{}: {}; `keywheel status STORE --live` says how to go on", lane.address, cause),
      /*ends_at_read=*/standing != Standing::newer};
  ++waiting_lanes_;
  next_read_ = std::min(next_read_, now_);
}

std::size_t Machine::check_replies(const Lane& lane, bool watch) const noexcept {
  return 1 + (watch ? 1 : 0) + (database_ != lane.routes->topology->epoch.home() ? 2 : 0);
}

void Machine::append_check(Lane& lane, bool watch) const {
  const int home = lane.routes->topology->epoch.home();
  if (database_ != home) append_command(lane.out, {"SELECT", std::to_string(home)});
  if (watch) append_command(lane.out, {"WATCH", epoch_key});
  append_command(lane.out, {"GET", epoch_key});
  if (database_ != home) append_command(lane.out, {"SELECT", std::to_string(database_)});
}

void Machine::raise(Lane& lane) {
  begin_job(lane, Job::Kind::raise, 1);
  append_script(lane.out, Script::raise, lane.routes->topology->epoch, database_, 0);
}

bool Machine::read_check(Lane& lane, FrameReader& replies, bool watch) {
  const Epoch& own = lane.routes->topology->epoch;
  if (database_ != own.home()) checked(lane, replies);
  if (watch) checked(lane, replies);
  const std::string_view stored = checked(lane, replies).text;
  if (database_ != own.home()) checked(lane, replies);
  const Standing standing = own.standing(stored);
  if (standing == Standing::current && watch) {
    lane.watched = lane.routes;
    lane.watched_at = now_;
  }
  if (standing == Standing::current && epoch().number() == 0) end_wait(lane);
  // For reads an older epoch is as good as this one: no key leaves a server before it is raised.
  if (standing == Standing::current ||
      (standing == Standing::older && !watch && !own.relies_on_copies()))
    return true;
  standing == Standing::older ? raise(lane) : refused(lane, *lane.routes, stored);
  return false;
}

void Machine::append_request(Lane& lane, Requests commands) {
  const Command& command = *commands[0];
  if (command.split != nullptr) {
    command.split->append_start(lane.out, commands.size());
    for (const Command* part : commands) lane.out += part->bytes;
    lane.out += command.split->end();
    return;
  }
  if (!command.traits.has_cursor) {
    lane.out += command.bytes;
    return;
  }
  FrameReader words(command.bytes);
  for (int i = 0; i < 3; ++i) words.next();
  lane.out += command.bytes.substr(0, command.bytes.size() - words.rest().size());
  const std::string_view word = words.next().text;
  // A scan may repeat elements, so one that began elsewhere begins again.
  const std::uint64_t cursor = cursor_in(word);
  const bool is_ours = cursor >> cursor_bits == cursor_tag(epoch(), lane.address);
  append_word(lane.out,
              cursor == UINT64_MAX
                  ? std::string(word)
                  : std::to_string(is_ours ? cursor % (std::uint64_t{1} << cursor_bits) : 0));
  lane.out += words.rest();
}

void Machine::send_alone(Lane& lane) {
  const Command& command = *lane.batch[0];
  const bool is_read = !command.traits.writes || command.traits.is_script;
  begin_job(lane, is_read ? Job::Kind::reads : Job::Kind::script,
            is_read ? 1 + check_replies(lane, false) : 1);
  const std::size_t start = lane.out.size();
  append_request(lane, lane.batch);
  if (command.traits.writes) {
    const std::string request = lane.out.substr(start);
    lane.out.resize(start);
    FrameReader words(request);
    const auto count = static_cast<std::size_t>(words.next().integer);
    // A script cannot run in a script. But one that only reads needs no more than a read's fence.
    command.traits.is_script
        ? append_command(lane.out, {std::string(words.next().text) + "_RO"}, count - 1)
        : append_script(lane.out, Script::run, epoch(), database_, count);
    lane.out += words.rest();
  }
  if (is_read) append_check(lane, /*watch=*/false);
}

void Machine::start_batch(Lane& lane) {
  if (lane.routes != routes_) lane.routes = routes_;
  const auto first = lane.queue.begin();
  const auto most = first + static_cast<std::ptrdiff_t>(std::min(lane.queue.size(), most_at_once));
  const bool is_alone = (*first)->goes_alone;
  const auto last = is_alone ? first + 1 : std::find_if(first, most, [](const Command* command) {
    return command->goes_alone;
  });
  const bool writes = !is_alone && std::any_of(first, last, [](const Command* command) {
    return command->traits.writes;
  });
  if (writes && (lane.watched != routes_ || now_ - lane.watched_at >= watch_lasts)) {
    lane.watched.reset();
    // This ends any earlier WATCH, and proves that MULTI is allowed: if it were not, the writes
    // behind it would run unfenced.
    begin_job(lane, Job::Kind::arm, 2 + check_replies(lane, true));
    append_command(lane.out, {"MULTI"});
    append_command(lane.out, {"EXEC"});
    return append_check(lane, /*watch=*/true);
  }
  lane.batch.assign(first, last);
  lane.queue.erase(first, last);
  if (is_alone) return send_alone(lane);

  std::size_t& replies = begin_job(lane, writes ? Job::Kind::transaction : Job::Kind::reads,
                                   writes ? 2 : check_replies(lane, false))
                             .replies;
  if (writes) append_command(lane.out, {"MULTI"});
  for_each_request(lane.batch, [&](Requests commands) {
    append_request(lane, commands);
    ++replies;
  });
  if (writes) {
    lane.watched.reset();
    append_command(lane.out, {"EXEC"});
    begin_job(lane, Job::Kind::check, check_replies(lane, true));
  }
  append_check(lane, writes);
}

void Machine::answer(Lane& lane, Requests commands, std::string_view reply) {
  Command& command = *commands[0];
  if (command.split != nullptr) {
    command.split->share_out(reply, commands.size(), shares_);
    for (std::size_t i = 0; i < commands.size(); ++i)
      driver_.finished(*commands[i], Outcome::answered, shares_[i]);
    return;
  }
  if (command.goes_alone && command.traits.is_script && reply.starts_with('-') &&
      needs_to_write(reply))
    reply = "-OOM command not allowed when used memory > 'maxmemory'.\r\n";
  if (!command.traits.has_cursor || !reply.starts_with("*2\r\n"))
    return driver_.finished(command, Outcome::answered, reply);
  FrameReader page(reply);
  page.next();
  const std::uint64_t cursor = cursor_in(page.next().text);
  const std::uint64_t tag =
      cursor == 0 ? 0 : cursor_tag(lane.routes->topology->epoch, lane.address);
  std::string tagged;
  append_command(tagged, {std::to_string(cursor | tag << cursor_bits)}, 1);
  driver_.finished(command, Outcome::answered, tagged.append(page.rest()));
}

void Machine::answer_batch(Lane& lane, FrameReader replies) {
  for_each_request(lane.batch, [&](Requests commands) { answer(lane, commands, replies.take()); });
  lane.batch.clear();
}

void Machine::handle_transaction(Lane& lane, FrameReader replies) {
  checked(lane, replies);
  const FrameReader queueing = replies;
  std::size_t requests = 0;
  bool any_refused = false;
  for_each_request(lane.batch, [&](Requests) {
    ++requests;
    any_refused = replies.next().kind == Kind::error || any_refused;
  });
  const std::string_view whole = replies.rest();
  const Item outcome = replies.next();
  if (outcome.kind == Kind::array) {
    if (outcome.integer != static_cast<std::int64_t>(requests))
      throw Error(ErrorCode::unavailable,
                  lane.address + ": its reply to EXEC has the wrong length");
    return answer_batch(lane, replies);
  }
  // Nothing ran: the epoch has changed, or one command was refused and took the rest with it.
  lane.jobs.front().kind = Job::Kind::ignored;
  if (outcome.kind != Kind::error) return;
  const auto for_each_error = [&](const auto& visit) {
    FrameReader each = queueing;
    for_each_request(
        lane.batch, [&](Requests commands) { visit(commands, any_refused ? each.take() : whole); });
  };
  for_each_error([&](Requests, std::string_view reply) {
    if (reply.find("READONLY ") != std::string_view::npos && reply.starts_with('-'))
      throw server_error(lane.address, FrameReader(reply).next().text);
  });
  Commands left;
  for_each_error([&](Requests commands, std::string_view reply) {
    const CommandTraits traits = commands[0]->traits;
    const bool goes_alone = reply.starts_with('-') && says_full(reply) &&
                            (traits.frees || traits.is_script || !traits.writes);
    if (reply.starts_with('-') && !goes_alone) return answer(lane, commands, reply);
    for (Command* command : commands) command->goes_alone = goes_alone;
    left.insert(left.end(), commands.begin(), commands.end());
  });
  lane.batch = std::move(left);
}

void Machine::handle_batch(Lane& lane, Job::Kind kind, FrameReader replies) {
  if (kind == Job::Kind::arm) {
    checked(lane, replies);
    checked(lane, replies);
  }
  if (kind == Job::Kind::arm || kind == Job::Kind::check) {
    read_check(lane, replies, /*watch=*/true);
  } else if (kind == Job::Kind::transaction) {
    handle_transaction(lane, replies);
  } else if (kind == Job::Kind::reads) {
    const FrameReader answers = replies;
    for_each_request(lane.batch, [&](Requests) { replies.take(); });
    if (read_check(lane, replies, /*watch=*/false)) answer_batch(lane, answers);
  } else if (const Item reply = FrameReader(replies).next();
             reply.kind == Kind::error && fenced_at(reply.text)) {
    refused(lane, *lane.routes, *fenced_at(reply.text));
  } else if (kind == Job::Kind::script) {
    answer_batch(lane, replies);
  } else {
    checked(lane, replies);
  }
  end_batch(lane);
}

void Machine::end_batch(Lane& lane) {
  // A later command may have changed its key on the target by now.
  std::erase_if(lane.batch, [&](Command* command) {
    if (command->reads_source)
      fail(*command, "its key's new owner is full, and its old one did not answer");
    return command->reads_source;
  });
  lane.queue.insert(lane.queue.begin(), lane.batch.begin(), lane.batch.end());
  lane.batch.clear();
  if (std::erase(behind_, &lane) == 0) return;
  Commands commands = std::exchange(lane.queue, {});
  reroute(commands);
}

}  // namespace keywheel::detail
