#include "proxy/worker.hpp"

#include <pthread.h>
#include <sys/prctl.h>

#include "proxy/session.hpp"

namespace keywheel::detail::proxy {
namespace {

constexpr std::size_t input_bytes = 131'072;
constexpr std::size_t most_spare_requests = 16'384;
constexpr std::size_t most_kept_bytes = 512;
constexpr std::chrono::milliseconds longest_hold{10};

}  // namespace

Worker::Worker()
    : release_(poller_, [this] { release_held(); }),
      input_(input_bytes),
      thread_([this] { run(); }) {}

Worker::~Worker() { stop(); }

void Worker::stop() {
  if (!thread_.joinable()) return;
  post([this] { is_stopping_ = true; });
  thread_.join();
}

Shard& Worker::adopt(std::unique_ptr<Shard> shard) {
  return *shards_.emplace_back(std::move(shard));
}

void Worker::adopt(std::unique_ptr<Session> session) {
  const Session* key = session.get();
  sessions_.emplace(key, std::move(session));
}

bool Worker::drop(const Shard& shard) {
  const auto uses_it = [&](const auto& session) { return &session.second->shard_ == &shard; };
  if (!deferred_.empty() || std::ranges::any_of(sessions_, uses_it)) return false;
  return std::erase_if(shards_, [&](const auto& own) { return own.get() == &shard; }) > 0;
}

void Worker::dismiss_idle(std::chrono::milliseconds quiet) {
  for (const auto& [key, session] : sessions_) session->dismiss_if_idle(quiet);
}

Request& Worker::new_request() {
  if (spare_requests_.empty()) return *new Request;
  Request& request = *spare_requests_.back().release();
  spare_requests_.pop_back();
  // Thousands may be under way, so the next ones have mostly left the cache.
  if (const std::size_t count = spare_requests_.size(); count >= 4) {
    spare_requests_[count - 4]->prefetch();
    __builtin_prefetch(spare_requests_[count - 2]->text.data(), 1);
  }
  return request;
}

void Worker::recycle(Request& request) noexcept {
  std::unique_ptr<Request> owned(&request);
  if (spare_requests_.size() == most_spare_requests) return;
  static_cast<Call&>(request) = {};
  request.next = nullptr;
  request.is_done = request.lets_pushes_pass = request.ends_group = false;
  request.task.reset();
  request.script.reset();
  for (std::string* text : {&request.text, &request.reply}) {
    text->clear();
    if (text->capacity() > most_kept_bytes) text->shrink_to_fit();
  }
  request.more_keys = std::vector<std::string_view>();
  spare_requests_.push_back(std::move(owned));
}

void Worker::hold(Session& session) {
  if (std::exchange(session.is_held_, true)) return;
  held_.push_back(&session);
  release_.ring_by(now() + longest_hold);
}

void Worker::release_held() {
  for (Session* session : held_) {
    session->is_held_ = false;
    session->is_overdue_ = true;
    session->touch();
  }
  held_.clear();
}

void Worker::send_commands() {
  while (!deferred_.empty()) {
    for (const auto& work : std::exchange(deferred_, {})) work();
  }
  // One may list itself again.
  for (std::size_t i = 0; i < senders_.size(); ++i) {  // NOLINT(modernize-loop-convert)
    senders_[i]->is_listed_ = false;
    senders_[i]->flush();
  }
  senders_.clear();
}

void Worker::send_replies() {
  serving_.swap(touched_);
  for (Session* session : serving_) {
    session->is_touched_ = false;
    session->serve();
    if (session->is_over()) sessions_.erase(session);
  }
  serving_.clear();
}

// Each batch costs a server a read and a write, however few commands it has. So while many clients
// are about to ask again, and for as long as they keep coming, the worker waits for half of them.
// It sleeps rather than polls, which spares each of them the cost of waking it.
void Worker::gather() {
  constexpr std::chrono::microseconds nap{40};
  constexpr std::chrono::microseconds longest_gathering{300};
  constexpr std::size_t fewest_expected = 4;
  if (now() - last_answered_ > std::chrono::milliseconds(2)) expected_ = 0;
  const Time start = now();
  for (std::size_t gathered = 0; arrivals_ > 0;) {
    gathered += arrivals_;
    expected_ -= std::min(expected_, std::exchange(arrivals_, 0));
    if (expected_ < fewest_expected || gathered >= expected_ || now() - start >= longest_gathering)
      return;
    send_replies();
    std::this_thread::sleep_for(nap);
    poller_.wait(Time());
  }
}

void Worker::run() {
  ::pthread_setname_np(::pthread_self(), "worker");
  ::prctl(PR_SET_TIMERSLACK, 1000);
  spare_requests_.reserve(most_spare_requests);
  while (!is_stopping_) {
    poller_.wait(touched_.empty() && deferred_.empty() ? Time::max() : Time());
    gather();
    send_commands();
    send_replies();
    send_commands();
  }
  sessions_.clear();
  shards_.clear();
  deferred_.clear();
}

}  // namespace keywheel::detail::proxy
