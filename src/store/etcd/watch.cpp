#include "store/etcd/watch.hpp"

#include <algorithm>

#include "store/etcd/backoff.hpp"

namespace keywheel::detail::etcd {
namespace {

using namespace std::chrono_literals;

/// Reads the key, then streams changes from that read's revision on. However a stream ends, the
/// cure is the same: a fresh read gets past a compaction, renews the token and finds a live member.
class Watch {
 public:
  Watch(Gateway& gateway, const std::string& key, const std::stop_token& stop,
        const std::function<void(const Revision&)>& changed, const ProblemHandler& problem)
      : gateway_(gateway), key_(key), stop_(stop), changed_(changed), problem_(problem) {}

  void run() {
    Backoff backoff(3s);
    int short_streams = 0;
    while (!stop_.stop_requested()) {
      try {
        const auto [revision, newest] = read(false);
        if (newest != newest_ || newest.version == 0) take(newest);

        const auto began = Clock::now();
        const std::string reason = stream(revision + 1);
        if (created_ && Clock::now() - began >= 1s) {
          backoff.reset();
          short_streams = 0;
        } else if (short_streams < 2) {
          ++short_streams;
        } else {
          report({ErrorCode::unavailable, "the watch keeps ending: " + gateway_.redacted(reason)});
        }
      } catch (const Error& error) {
        report(error);
      }
      backoff.pause(stop_);
    }
  }

 private:
  /// The cluster's revision, and the key's, whose version is 0 if it is absent.
  std::pair<std::uint64_t, Revision> read(bool version_only) {
    Budget budget(gateway_.options().timeout, stop_);
    auto outcome = gateway_.run({.then = {Get{.key = key_, .keys_only = version_only}}}, budget);
    auto& found = outcome.results[0];
    return {outcome.revision, found.empty() ? Revision{} : std::move(found[0].revision)};
  }

  /// Returns why the stream ended. Throws if the cluster cannot be read.
  std::string stream(std::uint64_t from_revision) {
    // etcd's progress notices are ten minutes apart, and a frozen server still answers TCP
    // keepalives. So after a silence, ask whether there really was nothing to tell.
    const auto silence = std::clamp<std::chrono::milliseconds>(gateway_.options().timeout, 1s, 10s);
    created_ = false;
    Http http(gateway_.options());
    const auto member = gateway_.open_stream(http, "/v3/watch", watch_request(key_, from_revision));
    for (;;) {
      const std::size_t scanned = http.received().size();
      std::optional<std::string> ended;
      try {
        const auto progress = http.wait(Clock::now() + silence, stop_);
        if (progress == Http::Progress::finished) {
          const auto refusal = parse_refusal(http.status(), http.received());
          ended = refusal ? refusal->message : "the server closed it";
        } else if (progress == Http::Progress::more) {
          if (http.status() == 200) ended = take_lines(http.received(), scanned);
          if (!ended) continue;
        } else if (!created_ || stop_.stop_requested()) {
          ended = "no answer in time";
        }
      } catch (const Error& error) {
        ended = error.what();
      }
      if (ended) {
        gateway_.avoid(member);
        return *ended;
      }
      if (read(true).second.version != newest_.version) return "it missed a change";
    }
  }

  /// Uses up the whole lines, of which none ends before `scanned`. Returns why the watch is over,
  /// if one of them says that it is.
  std::optional<std::string> take_lines(std::string& text, std::size_t scanned) {
    std::size_t used = 0;
    for (auto end = text.find('\n', scanned); end != std::string::npos;
         end = text.find('\n', used)) {
      auto notice = parse_watch_notice(std::string_view(text).substr(used, end - used));
      used = end + 1;
      if (notice.ended) return notice.ended;
      created_ |= notice.created;
      if (notice.change) {
        take(std::move(*notice.change));
      } else if (notice.created && !trouble_.empty()) {
        take(newest_);
      }
    }
    text.erase(0, used);
    return std::nullopt;
  }

  void take(Revision revision) {
    newest_ = std::move(revision);
    if (newest_.version == 0) {
      report({ErrorCode::not_found, "there is no ring: the key was deleted or never published"});
    } else {
      trouble_.clear();
      changed_(newest_);
    }
  }

  void report(const Error& error) {
    if (stop_.stop_requested() || trouble_ == error.what()) return;
    trouble_ = error.what();
    problem_(error);
  }

  Gateway& gateway_;
  const std::string& key_;
  const std::stop_token& stop_;
  const std::function<void(const Revision&)>& changed_;
  const ProblemHandler& problem_;
  Revision newest_;
  /// The last problem reported, unless a revision has been delivered since.
  std::string trouble_;
  /// Whether etcd accepted the latest stream.
  bool created_ = false;
};

}  // namespace

void watch_key(Gateway& gateway, const std::string& key, const std::stop_token& stop,
               const std::function<void(const Revision&)>& changed, const ProblemHandler& problem) {
  Watch(gateway, key, stop, changed, problem).run();
}

}  // namespace keywheel::detail::etcd
