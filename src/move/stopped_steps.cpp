#include "move/stopped_steps.hpp"

#include <algorithm>
#include <atomic>

#include <keywheel/error.hpp>

#include "move/dormant_keys.hpp"

namespace keywheel::detail {
namespace {

constexpr std::size_t most_batch_keys = 1000;

void verify_batch(Run& run, Fleet& fleet, const std::string& source, const std::string& target,
                  int database, Words keys) {
  const std::vector<std::int64_t> copies = fleet.time_left(target, database, keys);
  std::vector<std::string_view> missing;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (copies[i] == Fleet::absent) missing.push_back(keys[i]);
  }
  if (missing.empty()) return;
  // Clocks differ a little, and memcached's ticks once a second, so a copy may expire first.
  constexpr std::int64_t grace_ms = 2000;
  const std::vector<std::int64_t> originals = fleet.time_left(source, database, missing);
  for (std::size_t i = 0; i < missing.size(); ++i) {
    if (originals[i] == Fleet::forever || originals[i] > grace_ms)
      run.failed({source, database, std::string(missing[i]), target + ": its copy is not there"});
  }
}

}  // namespace

StoppedSteps::StoppedSteps(Run& run, const Change& change, Backend& backend, bool report_strays)
    : run_(run),
      change_(change),
      backend_(backend),
      report_strays_(report_strays),
      sources_(change.sources()) {}

void StoppedSteps::check_room() {
  const std::unique_ptr<Fleet> control = backend_.connect();
  std::uint64_t on_sources = 0;
  for (const std::string& source : sources_) on_sources += control->memory(source).used;
  std::map<std::string, Memory> tight;
  for (const std::string& target : change_.targets()) {
    const Memory memory = control->memory(target);
    if (memory.limit > 0 && memory.used + on_sources > memory.limit) tight[target] = memory;
  }
  if (tight.empty()) return;

  std::mutex mutex;
  for_each_source("measure", [&](Fleet& fleet, const std::string& source, KeySpool& leaving) {
    leaving.for_each(most_batch_keys, [&](int database, Words keys) {
      const std::vector<std::uint64_t> sizes = fleet.sizes(source, database, keys);
      run_.looked_at(keys.size());
      const std::lock_guard lock(mutex);
      for (std::size_t i = 0; i < keys.size(); ++i) {
        if (const auto target = tight.find(change_.target(keys[i])); target != tight.end())
          target->second.used += sizes[i];
      }
    });
  });
  for (const auto& [target, memory] : tight) require_room(target, memory);
}

void StoppedSteps::clear_targets(bool remove) {
  if (!remove) {
    return refuse_dormant_keys(run_, change_, backend_,
                               ", provided that some key is still to be copied");
  }
  visit_dormant_keys(run_, change_, backend_, [this](Fleet& fleet, const std::string& target) {
    return
        [this, &fleet, &target](int database, Words keys) { erase(fleet, target, database, keys); };
  });
}

StoppedSteps::Witnesses StoppedSteps::copy() {
  Witnesses witnesses;
  for (const std::string& source : sources_) witnesses.try_emplace(source);
  for_each_source("copy", [&](Fleet& fleet, const std::string& source, KeySpool& leaving) {
    witnesses.at(source) = fleet.copy(run_, change_, source, leaving);
  });
  return witnesses;
}

void StoppedSteps::verify() {
  for_each_source("verify", [&](Fleet& fleet, const std::string& source, KeySpool& leaving) {
    leaving.for_each(most_batch_keys, [&](int database, Words keys) {
      std::map<std::string, std::vector<std::string_view>> by_target;
      for (const std::string_view key : keys) by_target[change_.target(key)].push_back(key);
      for (const auto& [target, its_keys] : by_target)
        verify_batch(run_, fleet, source, target, database, its_keys);
      run_.looked_at(keys.size());
    });
  });
}

bool StoppedSteps::any_old_copies() {
  std::atomic<bool> found{false};
  for_each_source("check", [&](Fleet&, const std::string&, KeySpool& leaving) {
    if (leaving.size() > 0) found = true;
  });
  return found;
}

void StoppedSteps::check_old_copies(const Witnesses& witnesses) {
  for_each_source("compare", [&](Fleet& fleet, const std::string& source, KeySpool& leaving) {
    const auto witness = witnesses.find(source);
    if (witness == witnesses.end() || fleet.unwritten(run_, source, leaving, witness->second))
      return;
    throw Error(ErrorCode::conflict,
                source +
                    ": keys that leave it were written after the copy, so some client still uses "
                    "the old ring. Nothing was deleted. If no client has used the new ring, stop "
                    "the writers and copy again with --restart");
  });
}

void StoppedSteps::delete_old_copies() {
  for_each_source("clean", [&](Fleet& fleet, const std::string& source, KeySpool& leaving) {
    leaving.for_each(most_batch_keys, [&](int database, Words keys) {
      erase(fleet, source, database, keys);
      run_.looked_at(keys.size());
    });
  });
}

void StoppedSteps::for_each_source(std::string_view step, const Work& work) {
  if (!leaving_count_) {
    // Each list holds a file open. Sources past this many are listed again for each step.
    constexpr std::size_t most_lists = 256;
    for (std::size_t i = 0; i < std::min(sources_.size(), most_lists); ++i)
      lists_.try_emplace(sources_[i]);
    run_.begin("list", key_count(*backend_.connect(), sources_));
    std::atomic<std::uint64_t> count{0};
    run_.for_each(sources_, [&](const std::string& source) {
      std::optional<KeySpool> passing;
      KeySpool& leaving = lists_.contains(source) ? lists_.at(source) : passing.emplace();
      list(*backend_.connect(), source, leaving, /*is_first=*/true);
      count += leaving.size();
    });
    leaving_count_ = count;
  }
  run_.begin(step, *leaving_count_);
  run_.for_each(sources_, [&](const std::string& source) {
    const std::unique_ptr<Fleet> fleet = backend_.connect();
    if (lists_.contains(source)) return work(*fleet, source, lists_.at(source));
    KeySpool leaving;
    list(*fleet, source, leaving, /*is_first=*/false);
    work(*fleet, source, leaving);
  });
}

void StoppedSteps::list(Fleet& fleet, const std::string& source, KeySpool& leaving, bool is_first) {
  fleet.list(source, [&](int database, Words keys) {
    for (const std::string_view key : keys) {
      const Change::Role role = change_.role(source, key);
      if (role == Change::Role::leaves) leaving.add(database, key);
      if (role == Change::Role::stray && is_first && report_strays_)
        run_.stray({source, database, std::string(key)});
    }
    run_.looked_at(is_first ? keys.size() : 0);
  });
}

void StoppedSteps::erase(Fleet& fleet, const std::string& server, int database, Words keys) {
  run_.delete_paced(keys, most_batch_keys,
                    [&](Words batch) { return fleet.erase(server, database, batch); });
}

}  // namespace keywheel::detail
