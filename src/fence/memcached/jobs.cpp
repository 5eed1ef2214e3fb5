// The steps for a key that is moving. They keep one rule: as long as an old copy exists, it has the
// key's latest value.

#include <utility>

#include <fmt/format.h>

#include "fence/memcached/machine.hpp"
#include "fence/memcached/rules.hpp"
#include "wire/memcached/request.hpp"
#include "wire/memcached/rewrite.hpp"

namespace keywheel::detail::memcached {
namespace {

using Kind = Access::Kind;
using Code = MetaReply::Code;

/// After so many, a copy is given up, and a key that is written all the time is taken as it is.
constexpr int most_tries = 5;
constexpr std::uint64_t no_item = UINT64_MAX;

}  // namespace

Machine::Job& Machine::new_job(Command* client, std::string_view key) {
  if (spare_jobs_.empty()) spare_jobs_.push_back(&jobs_.emplace_back());
  Job& job = *spare_jobs_.back();
  spare_jobs_.pop_back();
  job.is_step = true;
  job.client = client;
  job.key = client != nullptr ? key : job.own_key = key;
  job.keys = {&job.key, 1};
  job.deadline = now_ + options_.timeout + notice_period;
  job.tries = 0;
  job.cas = 0;
  job.to_drop.clear();
  if (client != nullptr) chain(*client);
  return job;
}

Command* Machine::retire(Job& job) {
  constexpr std::size_t most_kept_bytes = 4096;
  if (job.step == Job::Step::fetch || job.step == Job::Step::fill)
    discard(job.target, job.key, job.cas);
  job.text.clear();
  if (job.text.capacity() > most_kept_bytes) job.text.shrink_to_fit();
  job.ring = nullptr;
  spare_jobs_.push_back(&job);
  return job.client;
}

void Machine::end(Job& job, std::string_view reply) {
  const Ring ring = job.ring;
  Command& client = *retire(job);
  answer(client, lanes_[client.server = job.server], *ring, client.access.has_noreply ? "" : reply);
}

void Machine::give_up(Job& job, Outcome outcome, std::string_view cause) {
  if (job.step != Job::Step::run)
    outcome = job.step == Job::Step::drop ? Outcome::unknown : Outcome::not_run;
  if (Command* client = retire(job)) finish(*client, outcome, cause);
}

void Machine::replan(Job& job) {
  if (job.client == nullptr) return enqueue(job, job.server);
  if (job.step == Job::Step::drop) return drop_next(job);
  route(*retire(job));
}

void Machine::send_step(Job& job, Job::Step step, ServerId server) {
  job.step = step;
  const bool is_planned = job.client != nullptr && step != Job::Step::drop;
  is_planned&& job.ring != ring_ ? replan(job) : enqueue(job, server);
}

void Machine::ask(Job& job, Job::Step step, ServerId server, std::string_view verb,
                  std::string_view arguments, std::string_view value) {
  job.text.clear();
  append_request(job.text, verb, job.key, arguments);
  job.bytes = job.text += value;
  job.access = {};
  job.traits.writes = verb != "mg";
  send_step(job, step, server);
}

void Machine::ask_as_client(Job& job, Job::Step step, ServerId server) {
  job.bytes = job.client->bytes;
  job.access = job.client->access;
  job.traits = job.client->traits;
  send_step(job, step, server);
}

void Machine::discard(ServerId server, std::string_view key, std::uint64_t cas) {
  ask(new_job(nullptr, key), Job::Step::discard, server, "md", fmt::format("C{}", cas));
}

void Machine::clear_placeholder(ServerId server, std::string_view key) {
  ask(new_job(nullptr, key), Job::Step::discard, server, "md", "");
}

void Machine::begin(Job& job) {
  job.ring = ring_;
  job.source = source_of(job.key);
  job.target = job.client->server;
  job.client->traits.writes ? fence(job) : ask_as_client(job, Job::Step::peek, job.target);
}

void Machine::fence(Job& job) {
  job.step = Job::Step::fence;
  if (job.ring != ring_) return replan(job);
  const bool is_moving = ring_->keys_are_moving();
  for (const ServerId server : {is_moving ? job.source : job.target, job.target}) {
    Lane& lane = lanes_[server];
    if (!lane.down.empty()) return give_up(job, Outcome::not_run, lane.down);
    if (!lane.is_fenced) return lane.fencing.push_back(&job);
  }
  is_moving ? ask(job, Job::Step::probe_source, job.source, "mg", "u") : run(job);
}

void Machine::advance_read(Job& job, std::string_view reply) {
  if (!is_miss(reply) && !shows_placeholder(reply)) return end(job, reply);
  // A write may have moved the key between the two questions.
  if (job.step == Job::Step::read_source) return ask_as_client(job, Job::Step::peek, job.target);
  if (!job.ring->keys_are_moving() || job.tries++ > 0) return end(job, reply);
  // Only the target's CAS id is of any use.
  job.client->access.shows_cas ? fence(job)
                               : ask_as_client(job, Job::Step::read_source, job.source);
}

void Machine::advance_pull(Job& job, const MetaReply& item, std::string_view reply) {
  using Step = Job::Step;
  const auto reserve = [&] {
    ask(job, Step::reserve, job.target, "ms", placeholder_arguments, "\r\n");
  };
  const auto erase_source = [&] { ask(job, Step::erase_source, job.source, "md", ""); };
  const auto fetch = [&] {
    job.connection = lanes_[job.target].connection;
    ask(job, Step::fetch, job.source, "mg", "v f t u");
  };
  if (job.step == Step::probe_source) return item.code == Code::missing ? run(job) : reserve();
  if (job.step == Step::fetch) {
    if (job.connection != lanes_[job.target].connection) return replan(job);
    if (item.code == Code::value && !item.is_void()) {
      return ask(job, Step::fill, job.target, "ms",
                 fmt::format("{} F{} T{} C{} c", item.size, item.flags,
                             expiry_argument(item.time_left, unix_time_()), job.cas),
                 reply.substr(reply.find('\n') + 1));
    }
    discard(job.target, job.key, std::exchange(job.cas, 0));
    return erase_source();
  }
  const bool is_there = item.code == Code::done;
  job.cas = is_there ? item.cas : 0;
  if (is_there && (job.step == Step::reserve || item.is_placeholder())) return fetch();
  if (item.must_go()) discard(job.target, job.key, std::exchange(job.cas, 0));
  if (is_there || ++job.tries > most_tries) return erase_source();
  // Anyone may finish another's placeholder, so nobody waits for a proxy that has died.
  job.step == Step::look ? reserve() : ask(job, Step::look, job.target, "mg", probe_arguments);
}

void Machine::run(Job& job) {
  const Command& client = *job.client;
  const Kind kind = client.access.kind;
  if (now_ >= job.deadline) {
    job.step = Job::Step::fence;
    return give_up(job, Outcome::not_run, "its key is moving, and that took too long");
  }
  job.is_rewritten = kind == Kind::refusable || kind == Kind::touch ||
                     (kind == Kind::conditional && job.tries <= most_tries);
  if (!job.is_rewritten) return ask_as_client(job, Job::Step::run, job.target);
  job.traits = client.traits;
  job.access = {.kind = kind == Kind::touch ? Kind::retrieval : Kind::blind,
                .names_cas = client.access.names_cas,
                .is_quiet = client.access.is_quiet && !client.access.has_noreply};
  job.bytes = kind == Kind::touch ? job.text = touch_as_retrieval(client.bytes)
              : kind == Kind::conditional
                  ? job.text = on_condition(client.bytes, job.cas != 0 ? job.cas : no_item)
              : client.access.has_noreply ? job.text = without_noreply(client.bytes)
                                          : client.bytes;
  send_step(job, Job::Step::run, job.target);
}

void Machine::advance_run(Job& job, std::string_view reply) {
  const Command& client = *job.client;
  const Kind kind = client.access.kind;
  if (kind == Kind::conditional) {
    if (!job.is_rewritten) return end(job, reply);
    if (!reply.starts_with("EX")) return end(job, unconditional_reply(client.bytes, reply));
  } else if (kind == Kind::refusable) {
    if (!is_refusal(reply)) return end(job, reply);
    job.reply = reply;
  } else if (kind == Kind::blind || !shows_placeholder(reply)) {
    return end(job, kind != Kind::touch ? reply : reply.empty() ? "NOT_FOUND\r\n" : "TOUCHED\r\n");
  }
  ask(job, Job::Step::probe, job.target, "mg", probe_arguments);
}

void Machine::advance_probe(Job& job, const MetaReply& item) {
  if (item.must_go()) discard(job.server, job.key, item.cas);
  const std::uint64_t cas = item.code == Code::done && !item.must_go() ? item.cas : 0;
  job.tries += item.is_placeholder() ? 0 : 1;
  // Any item bears out a refusal, but only the same one shows that a value is no number.
  if (job.client->access.kind == Kind::refusable &&
      ((cas != 0 && (cas == job.cas || !is_error(job.reply))) || job.tries > 4 * most_tries))
    return end(job, std::string(job.reply));
  job.cas = cas;
  run(job);
}

void Machine::advance(Job& job, std::string_view reply) {
  using Step = Job::Step;
  if (job.step == Step::peek || job.step == Step::read_source) return advance_read(job, reply);
  if (job.step == Step::run) return advance_run(job, reply);
  if (job.step == Step::discard) return void(retire(job));
  const std::optional<MetaReply> item = parse_first_line(reply);
  // The target has no room for the key, which is then dropped.
  if (!item && (job.step == Step::reserve || job.step == Step::fill)) {
    job.cas = 0;
    return ask(job, Step::erase_source, job.source, "md", "");
  }
  if (!item) return give_up(job, Outcome::not_run, reply);
  if (job.step == Step::probe) return advance_probe(job, *item);
  if (job.step == Step::erase_source) {
    job.tries = 0;
    return run(job);
  }
  if (job.step != Step::drop) return advance_pull(job, *item, reply);
  job.to_drop.erase(job.to_drop.begin());
  drop_next(job);
}

void Machine::step_ran_late(Job& job, std::string_view reply) {
  if (job.client == nullptr || job.step == Job::Step::drop) return advance(job, reply);
  if (job.step == Job::Step::run && job.traits.writes) return undo(job, job.server, reply);
  if (const std::optional<MetaReply> item = parse_first_line(reply);
      job.step == Job::Step::reserve && item && item->code == Code::done)
    discard(job.server, job.key, item->cas);
  replan(job);
}

void Machine::undo(Job& job, ServerId server, std::string_view reply) {
  const Command& client = *job.client;
  const bool is_conditional = client.access.kind == Kind::conditional;
  job.outcome = Outcome::answered;
  // Once the key is gone, these two have had their effect, as if it had been evicted too.
  if (client.access.kind == Kind::blind || is_error(reply)) {
    job.reply = reply;
    if (client.access.kind != Kind::blind) job.outcome = Outcome::unknown;
  } else if (is_conditional && client.bytes.starts_with("delete ")) {
    job.reply = "NOT_FOUND\r\n";
  } else if (is_conditional && client.bytes.starts_with("md ")) {
    job.reply = miss_for(client.bytes);
  } else {
    job.outcome = Outcome::unknown;
  }
  job.ring = nullptr;
  job.to_drop = {server};
  drop_next(job);
}

void Machine::drop_next(Job& job) {
  job.step = Job::Step::drop;
  if (std::exchange(job.ring, ring_) != ring_) {
    for (const ServerId server : {source_of(job.key), target_of(job.key)}) {
      if (job.to_drop.empty() || job.to_drop.back() != server) job.to_drop.push_back(server);
    }
  }
  if (!job.to_drop.empty()) return ask(job, Job::Step::drop, job.to_drop.front(), "md", "");
  job.outcome == Outcome::answered
      ? end(job, std::string(job.reply))
      : give_up(job, Outcome::unknown, "the ring changed under it, and its key was dropped");
}

}  // namespace keywheel::detail::memcached
