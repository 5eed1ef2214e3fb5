#include "move/findings.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <keywheel/store.hpp>

namespace keywheel::detail {
namespace {

/// A store's earlier version cannot be changed, so a way that would change one works on a copy.
WayOn with_editable_ring(WayOn way) {
  const Request::value_type set = Term::set;
  if (way.requests.front().front() != set) return way;
  const Request::value_type ring = way.requests.front().at(1);
  const std::uint64_t version = RingReference::parse(std::get<std::string>(ring)).version;
  if (version == 0) return way;
  const Request::value_type copy = fmt::format("version-{}.json", version);
  for (Request& request : way.requests) std::ranges::replace(request, ring, copy);
  way.requests.insert(way.requests.begin(), {Term::pull, ring, copy});
  way.condition += "; use a copy of that version from now on";
  return way;
}

}  // namespace

Request operator+(Request words, const Request& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

std::string counted(std::uint64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", number, noun, number == 1 ? "" : "s");
}

std::string megabytes(std::uint64_t bytes) {
  return fmt::format("{:.1f} MB", static_cast<double>(bytes) / 1e6);
}

void Findings::add(const std::string& subject, const std::string& cause, ErrorCode code) {
  add(Error(code, subject + ": " + cause));
}

void Findings::add(const Error& error) {
  const std::lock_guard lock(mutex_);
  if (causes_.empty()) code_ = error.code();
  if (std::ranges::count(causes_, error.what()) == 0) causes_.emplace_back(error.what());
}

void Findings::add_way(std::vector<WayOn>& ways, const std::string& condition,
                       const std::vector<Request>& commands) {
  const WayOn way = with_editable_ring({condition, commands});
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(ways, way) == 0) ways.push_back(way);
}

void Findings::way(const std::string& condition, const std::vector<Request>& commands) {
  add_way(ways_, condition, commands);
}

void Findings::last_way(const std::string& condition, const std::vector<Request>& commands) {
  add_way(last_ways_, condition, commands);
}

void Findings::default_way(const std::string& condition, const std::vector<Request>& commands) {
  if (!empty() && ways_.empty()) way(condition, commands);
}

std::vector<WayOn> Findings::ways() const {
  std::vector<WayOn> all = ways_;
  all.insert(all.end(), last_ways_.begin(), last_ways_.end());
  return all;
}

void Findings::refuse() const {
  if (!empty()) raise();
}

void Findings::raise() const {
  throw Refusal(code_, fmt::format("{}", fmt::join(causes_, "\n")), ways());
}

}  // namespace keywheel::detail
