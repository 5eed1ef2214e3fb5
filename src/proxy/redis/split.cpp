#include "proxy/redis/split.hpp"

#include <fmt/format.h>

#include "proxy/redis/replies.hpp"

namespace keywheel::detail::proxy {
namespace {

/// Values are asked for a slice at a time, as their size is not known. If they come to more than
/// this they are also sent on as they come, and an error can then stand only for its own key.
constexpr std::size_t most_gathered_bytes = std::size_t{4} << 20;
constexpr std::size_t first_slice = 128;
constexpr std::size_t later_slices = 1024;

class Split final : public Task, Receiver {
 public:
  Split(Session& session, Upstream& upstream, Request& request, bool misses)
      : session_(session),
        upstream_(upstream),
        request_(request),
        split_(request.bytes, request.traits.split),
        misses_(misses),
        has_values_(request.traits.split.merge == Merge::values),
        places_(request.keys.size()) {}

  void start() {
    submit_slice(first_slice);
    if (submitted_ < places_.size()) session_.pause();
  }

  void resume() override {
    if (unfinished_ > 0) return;
    session_.is_open() ? submit_slice(later_slices) : session_.finish(request_, false);
  }

 private:
  void submit_slice(std::size_t most) {
    const std::size_t left = places_.size() - submitted_;
    const std::size_t count = std::min(left, has_values_ ? session_.window(most) : most_parts);
    slice_start_ = submitted_;
    submitted_ += unfinished_ = count;
    parts_.resize(count);
    for (std::size_t i = 0; i < count; ++i) {
      Call& part = parts_[i];
      part.bytes = split_.parts()[slice_start_ + i];
      part.keys = request_.keys.subspan(slice_start_ + i, 1);
      part.traits = request_.traits;
      part.split = &split_;
      part.sender = request_.sender;
      part.receiver = this;
      upstream_.submit(part);
    }
  }

  void finished(Call& call, Outcome outcome, std::string_view reply) override {
    const std::size_t start = gathered_.size();
    if (start == 0 && reply.size() < 4096) gathered_.reserve((reply.size() + 8) * parts_.size());
    if (outcome == Outcome::answered) {
      gathered_ += reply;
      session_.note_value(reply.size());
    } else {
      gathered_ +=
          misses_ ? std::string(nil_string(upstream_.resp3)) : failure_reply(outcome, reply);
    }
    may_have_run_ = may_have_run_ || outcome == Outcome::unknown || gathered_[start] != '-';
    places_[slice_start_ + static_cast<std::size_t>(&call - parts_.data())] = {
        start, gathered_.size() - start};
    if (--unfinished_ == 0) end_slice();
  }

  void end_slice() {
    const bool is_last = submitted_ == places_.size();
    if (!is_last && (!has_values_ || (sent_ == 0 && gathered_.size() < most_gathered_bytes)))
      return session_.continue_reply();
    std::vector<std::string_view> replies;
    replies.reserve(submitted_ - sent_);
    for (const auto& [start, size] : std::span(places_).subspan(sent_, submitted_ - sent_))
      replies.emplace_back(gathered_.data() + start, size);
    if (is_last && sent_ == 0) {
      request_.reply = split_.merge(replies);
    } else {
      if (sent_ == 0) append_header(request_.reply, '*', places_.size());
      for (const std::string_view reply : replies) request_.reply += reply;
      gathered_.clear();
    }
    const bool is_error = sent_ == 0 && request_.reply.starts_with('-');
    sent_ = submitted_;
    if (is_error && may_have_run_ && request_.traits.writes)
      request_.reply = error_reply(fmt::format("ERR it may have run for only some of its keys: {}",
                                               FrameReader(request_.reply).next().text));
    is_last ? session_.finish(request_, is_error) : session_.continue_reply();
  }

  static constexpr std::size_t most_parts = 16'384;

  Session& session_;
  Upstream& upstream_;
  Request& request_;
  SplitRequest split_;
  bool misses_;
  bool has_values_;
  bool may_have_run_ = false;
  /// Those of the slice in flight.
  std::vector<Call> parts_;
  std::size_t slice_start_ = 0;
  std::size_t unfinished_ = 0;
  std::size_t submitted_ = 0;
  std::size_t sent_ = 0;
  /// The replies that are not sent yet, as they came, and the start and size of each key's.
  std::string gathered_;
  std::vector<std::pair<std::size_t, std::size_t>> places_;
};

}  // namespace

void run_split(Session& session, Upstream& upstream, Request& request, bool misses) {
  auto split = std::make_unique<Split>(session, upstream, request, misses);
  Split& own = *split;
  request.task = std::move(split);
  own.start();
}

}  // namespace keywheel::detail::proxy
