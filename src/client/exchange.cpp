#include "client/exchange.hpp"

#include <keywheel/error.hpp>

namespace keywheel::detail {
namespace {

using Kind = RedisReply::Kind;
using Clock = std::chrono::steady_clock;

bool says_full(const RedisReply& reply) {
  return reply.failed() && reply.text.find("OOM ") != std::string::npos;
}

}  // namespace

void Exchange::add(Operation& operation) {
  closed_ = closed_ || (operation.alone && !operations_.empty());
  if (closed_) return;
  operations_.push_back(&operation);
  if (operation.traits.writes) form_ = operation.alone ? Form::script : Form::transaction;
  closed_ = operation.alone;
}

template <class Step>
void Exchange::attempt(const Step& step) {
  try {
    step();
  } catch (const StaleEpoch&) {
    // Every reply that was due has been read, so the link is still good.
    link_ = nullptr;
    stale_ = true;
  } catch (const Error& error) {
    link_ = nullptr;
    links_->drop(*server_);
    const bool may_have_written = sent_ && form_ != Form::reads;
    for (Operation* operation : operations_) {
      if (operation->reply == nullptr) continue;
      // A connection that has gone stale deserves one more try, where that cannot repeat a write.
      if (!may_have_written && error.code() == ErrorCode::unavailable &&
          !std::exchange(operation->retried, true))
        continue;
      operation->fail(may_have_written && operation->traits.writes ? Kind::unknown : Kind::not_run,
                      error.what());
    }
  }
}

void Exchange::append_epoch_check(std::string& out, bool watch) const {
  const bool is_away = database_ != epoch_->home();
  if (is_away) append_command(out, {"SELECT", std::to_string(epoch_->home())});
  if (watch) append_command(out, {"WATCH", epoch_key});
  append_command(out, {"GET", epoch_key});
  if (is_away) append_command(out, {"SELECT", std::to_string(database_)});
}

bool Exchange::receive_epoch_check(bool watch) {
  const bool is_away = database_ != epoch_->home();
  if (is_away) link_->checked(link_->receive());
  if (watch) link_->checked(link_->receive());
  const RedisReply stored = link_->receive();
  if (is_away) link_->checked(link_->receive());
  const bool is_current = epoch_->check(*link_, stored);
  if (watch && is_current) {
    link_->watched = epoch_->text();
    link_->watched_at = Clock::now();
  }
  return is_current;
}

void Exchange::arm() {
  // After a pause the server may have closed the connection. Finding that out with a write in
  // flight would leave its outcome unknown.
  constexpr std::chrono::milliseconds pause{500};
  if (link_->watched == epoch_->text() && Clock::now() - link_->watched_at < pause) return;
  link_->watched.clear();
  while (true) {
    // This ends any earlier WATCH, and proves that MULTI is allowed: if it were not, the writes
    // behind it would run unfenced.
    std::string commands;
    append_command(commands, {"MULTI"});
    append_command(commands, {"EXEC"});
    append_epoch_check(commands, /*watch=*/true);
    link_->send(commands);
    link_->checked(link_->receive());
    link_->checked(link_->receive());
    if (receive_epoch_check(/*watch=*/true)) return;
    epoch_->raise(*link_);
  }
}

void Exchange::send() {
  attempt([&] {
    link_ = &links_->to(*server_, database_);
    std::string commands;
    if (form_ == Form::script) {
      static const std::string script =
          fenced_script("return redis.pcall(unpack(ARGV, 3))", /*when_full=*/true);
      epoch_->append_eval(commands, script, database_, operations_[0]->words.size());
      for (const std::string_view word : operations_[0]->words) append_word(commands, word);
    } else {
      const bool writes = form_ == Form::transaction;
      if (writes) {
        arm();
        link_->watched.clear();
        append_command(commands, {"MULTI"});
      }
      for (const Operation* operation : operations_) commands += operation->bytes;
      if (writes) append_command(commands, {"EXEC"});
      append_epoch_check(commands, writes);
    }
    sent_ = true;
    link_->send(commands);
  });
}

void Exchange::receive() {
  if (link_ == nullptr) return;
  attempt([&] {
    if (form_ == Form::reads) return receive_reads();
    if (form_ == Form::transaction) return receive_transaction();
    RedisReply reply = link_->receive();
    sent_ = false;
    operations_[0]->settle(epoch_->unfenced(*link_, std::move(reply)));
  });
}

void Exchange::receive_reads() {
  std::vector<RedisReply> replies(operations_.size());
  for (RedisReply& reply : replies) reply = link_->receive();
  // An older epoch is as good as this one: no key leaves a server before its epoch is raised.
  if (!receive_epoch_check(/*watch=*/false) && epoch_->relies_on_copies())
    return epoch_->raise(*link_);
  for (std::size_t i = 0; i < replies.size(); ++i) operations_[i]->settle(std::move(replies[i]));
}

void Exchange::receive_transaction() {
  link_->checked(link_->receive());
  std::vector<std::pair<Operation*, RedisReply>> refused;
  for (Operation* operation : operations_) {
    if (RedisReply queued = link_->receive(); queued.failed())
      refused.emplace_back(operation, std::move(queued));
  }
  RedisReply results = link_->receive();
  if (results.kind == Kind::array) {
    if (results.items.size() != operations_.size())
      throw Error(ErrorCode::unavailable, *server_ + ": its reply to EXEC has the wrong length");
    for (std::size_t i = 0; i < operations_.size(); ++i)
      operations_[i]->settle(std::move(results.items[i]));
  } else if (results.failed() && refused.empty()) {
    for (Operation* operation : operations_) refused.emplace_back(operation, results);
  }
  // From here on the outcome is known. Without an array, nothing ran: the epoch has changed, or one
  // command was refused and took the rest with it.
  sent_ = false;
  for (auto& [operation, error] : refused) {
    operation->alone = says_full(error) && (operation->traits.frees || !operation->traits.writes);
    if (!operation->alone) operation->settle(std::move(error));
  }
  receive_epoch_check(/*watch=*/true);
}

}  // namespace keywheel::detail
