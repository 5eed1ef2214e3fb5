#include "client/session.hpp"

#include <algorithm>
#include <thread>

#include <keywheel/error.hpp>

#include "client/exchange.hpp"
#include "client/transfer.hpp"

namespace keywheel::detail {
namespace {

constexpr auto not_run = RedisReply::Kind::not_run;

void fail_unsettled(std::span<Operation* const> operations, const std::string& cause) {
  for (Operation* operation : operations) {
    if (operation->reply != nullptr) operation->fail(not_run, cause);
  }
}

}  // namespace

bool share_a_hash(const Placement& ring, Words keys) noexcept {
  return std::all_of(keys.begin() + 1, keys.end(),
                     [&](std::string_view key) { return ring.hash(key) == ring.hash(keys[0]); });
}

void Session::run(std::span<Operation> operations) {
  // One transaction holds its server up for all of its commands.
  constexpr std::size_t most_at_once = 2048;
  Pending pending;
  while (!pending.empty() || !operations.empty()) {
    while (pending.size() < most_at_once && !operations.empty()) {
      pending.push_back(operations.data());
      operations = operations.subspan(1);
    }
    const std::shared_ptr<const Topology> topology = source_.current();
    if (last_epoch_ != topology->epoch.text()) {
      links_.keep_only(topology->change.servers());
      last_epoch_ = topology->epoch.text();
    }
    for (Operation* operation : pending) operation->reads_source = false;
    try {
      if (!pull_moving_keys(*topology, pending) || !exchange(*topology, pending)) {
        if (const std::optional<std::string> cause = catch_up(*topology))
          fail_unsettled(pending, *cause);
      }
    } catch (...) {
      links_.drop_all();
      throw;
    }
    std::erase_if(pending, [](const Operation* operation) { return operation->reply == nullptr; });
  }
}

std::optional<std::string> Session::catch_up(const Topology& stale) {
  const auto deadline = std::chrono::steady_clock::now() + links_.options().timeout;
  std::string cause = "a server is on a newer ring than the store has";
  while (source_.current()->epoch.text() == stale.epoch.text()) {
    if (std::chrono::steady_clock::now() > deadline) return cause;
    try {
      source_.refresh();
    } catch (const Error& error) {
      cause = std::string("the ring has changed, and cannot be read: ") + error.what();
    }
    if (source_.current()->epoch.text() == stale.epoch.text())
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return {};
}

bool Session::pull_moving_keys(const Topology& topology, const Pending& pending) {
  if (!topology.keys_are_moving()) return true;
  std::map<std::pair<std::string, std::string>, Pending> by_route;
  for (Operation* operation : pending) {
    for (const std::string_view key : operation->keys) {
      const std::string& source = topology.change.source(key);
      const std::string& target = topology.change.target(key);
      if (source == target) continue;
      Pending& route = by_route[{source, target}];
      if (route.empty() || route.back() != operation) route.push_back(operation);
    }
  }
  for (const auto& [route, operations] : by_route) {
    for (bool again = true, retried = false; again; retried = true) {
      try {
        pull(topology, route.first, route.second, operations);
        again = false;
      } catch (const StaleEpoch&) {
        links_.drop_all();
        return false;
      } catch (const Error& error) {
        links_.drop_all();
        again = !retried && error.code() == ErrorCode::unavailable;
        if (!again) fail_unsettled(operations, error.what());
      }
    }
  }
  return true;
}

void Session::pull(const Topology& topology, const std::string& source, const std::string& target,
                   const Pending& operations) {
  std::vector<std::string_view> keys;
  for (const Operation* operation : operations) {
    std::copy_if(operation->keys.begin(), operation->keys.end(), std::back_inserter(keys),
                 [&](std::string_view key) {
                   return topology.change.source(key) == source &&
                          topology.change.target(key) == target;
                 });
  }
  std::sort(keys.begin(), keys.end());
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  // This needs no fence. If the ring has moved on, the transfer or the command itself is refused.
  const RedisReply marked =
      links_.to(target, database_).call({"SMISMEMBER", topology.marks()}, keys);
  std::vector<std::string_view> unmarked;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (marked.items.at(i).integer == 0) unmarked.push_back(keys[i]);
  }
  if (unmarked.empty()) return;
  std::vector<PullFailure> failures =
      pull_keys(links_, topology, source, target, database_, unmarked, /*when_full=*/false);
  if (failures.empty()) return;

  // A full target must not stop reads or deletes. A key that is only read by itself is read where
  // it is; the target takes the others past its limit.
  std::map<std::string_view, Pending> users;
  for (Operation* operation : operations) {
    for (const std::string_view key : operation->keys) users[key].push_back(operation);
  }
  const auto needs_it_moved = [](const Operation* operation) {
    return operation->traits.frees || (!operation->traits.writes && operation->keys.size() > 1);
  };
  std::vector<std::string_view> needed;
  std::erase_if(failures, [&](const PullFailure& failure) {
    const auto& [key, its_users] = *users.find(failure.key);
    if (!failure.no_room || std::ranges::none_of(its_users, needs_it_moved)) return false;
    needed.push_back(key);
    return true;
  });
  if (!needed.empty()) {
    std::ranges::move(
        pull_keys(links_, topology, source, target, database_, needed, /*when_full=*/true),
        std::back_inserter(failures));
  }
  for (const PullFailure& failure : failures) {
    for (Operation* operation : users.at(failure.key)) {
      operation->reads_source = !operation->traits.writes && operation->keys.size() == 1;
      if (!operation->reads_source && operation->reply != nullptr)
        operation->fail(not_run, "its key cannot be moved: " + failure.cause);
    }
  }
}

bool Session::exchange(const Topology& topology, const Pending& pending) {
  const Placement& ring = topology.change.to();
  std::map<std::string_view, Exchange> exchanges;
  for (Operation* operation : pending) {
    if (operation->reply == nullptr) continue;
    if (!share_a_hash(ring, operation->keys)) {
      operation->fail(not_run, "its keys no longer share a hash tag");
      continue;
    }
    const std::string& server = operation->reads_source
                                    ? topology.change.source(operation->keys[0])
                                    : topology.change.target(operation->keys[0]);
    exchanges.try_emplace(server, links_, topology.epoch, server, database_)
        .first->second.add(*operation);
  }
  for (auto& [owner, exchange] : exchanges) exchange.send();
  for (auto& [owner, exchange] : exchanges) exchange.receive();
  return std::none_of(exchanges.begin(), exchanges.end(),
                      [](const auto& entry) { return entry.second.is_stale(); });
}

}  // namespace keywheel::detail
