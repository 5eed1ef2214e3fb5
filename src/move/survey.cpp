// Reading a fleet's keys, without writing.

#include <algorithm>

#include <fmt/core.h>

#include <keywheel/error.hpp>

#include "move/backend.hpp"

namespace keywheel {
namespace detail {
namespace {

/// Sums up moving keys. Any thread may add to it.
class SurveyTally {
 public:
  explicit SurveyTally(const Change& change) : change_(change) {}

  void add(int database, Words keys, const std::vector<std::uint64_t>& sizes) {
    const std::lock_guard lock(mutex_);
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (sizes[i] == 0) continue;
      const NodeId from = change_.from().locate(keys[i]);
      MoveSurvey::Flow& flow = flows_[{from, change_.to().locate(keys[i])}];
      ++flow.keys;
      flow.bytes += sizes[i];
      growth_[change_.target(keys[i])] += static_cast<std::int64_t>(sizes[i]);
      if (biggest_.size() == most_biggest && sizes[i] <= biggest_.back().bytes) continue;
      biggest_.insert(
          std::ranges::upper_bound(biggest_, sizes[i], std::greater(), &MoveSurvey::BigKey::bytes),
          {std::string(keys[i]), database, change_.from().node(from).name, sizes[i]});
      if (biggest_.size() > most_biggest) biggest_.pop_back();
    }
  }

  /// Dormant keys are copies that were made already, or strays that must go first. Either way they
  /// hold room that the moving keys will have.
  void add_dormant(const std::string& server, const std::vector<std::uint64_t>& sizes) {
    const std::lock_guard lock(mutex_);
    for (const std::uint64_t size : sizes) growth_[server] -= static_cast<std::int64_t>(size);
  }

  /// Call it once no thread is adding.
  void check_room(Fleet& fleet) const {
    for (const auto& [target, growth] : growth_) {
      Memory memory = fleet.memory(target);
      memory.used = std::max<std::int64_t>(static_cast<std::int64_t>(memory.used) + growth, 0);
      require_room(target, memory);
    }
  }

  [[nodiscard]] MoveSurvey result() const {
    MoveSurvey survey{.biggest = biggest_};
    for (const auto& [nodes, flow] : flows_) {
      survey.keys += flow.keys;
      survey.flows.push_back({change_.from().node(nodes.first).name,
                              change_.to().node(nodes.second).name, flow.keys, flow.bytes});
    }
    std::ranges::stable_sort(survey.flows, std::greater(), &MoveSurvey::Flow::bytes);
    return survey;
  }

 private:
  static constexpr std::size_t most_biggest = 10;

  const Change& change_;
  std::mutex mutex_;
  std::map<std::pair<NodeId, NodeId>, MoveSurvey::Flow> flows_;
  std::vector<MoveSurvey::BigKey> biggest_;
  /// In bytes, by target.
  std::map<std::string, std::int64_t> growth_;
};

void survey_server(Run& run, const Change& change, Fleet& fleet, const std::string& server,
                   SurveyTally& tally) {
  std::uint64_t dormant = 0;
  fleet.list(server, [&](int database, Words keys) {
    std::vector<std::string_view> leaving;
    std::vector<std::string_view> arrived;
    for (const std::string_view key : keys) {
      const Change::Role role = change.role(server, key);
      if (role == Change::Role::leaves) leaving.push_back(key);
      if (role == Change::Role::arrives) arrived.push_back(key);
      if (role == Change::Role::stray) run.stray({server, database, std::string(key)});
    }
    tally.add(database, leaving, fleet.sizes(server, database, leaving));
    tally.add_dormant(server, fleet.sizes(server, database, arrived));
    dormant += arrived.size();
    run.looked_at(keys.size());
  });
  if (dormant > 0) {
    run.note(
        fmt::format("{} holds keys that it does not own yet ({}). A new migration would "
                    "refuse them, or with --delete-strays delete them.",
                    server, dormant));
  }
}

/// Notes what `check` refuses, if anything.
bool passes(Run& run, const std::function<void()>& check) {
  try {
    check();
    return true;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid) throw;
    run.note(fmt::format("Preflight would refuse {}.", error.what()));
    return false;
  }
}

}  // namespace
}  // namespace detail

MoveSurvey survey_move(const Cluster& before, const Cluster& after,
                       const MigrationOptions& options) {
  const detail::Change change{Placement(before), Placement(after)};
  const auto backend =
      detail::backend_of(change.from().cluster(), change.to().cluster(), options.servers);
  detail::SurveyTally tally(change);
  MigrationSummary summary = detail::Run::of(options, [&](detail::Run& run) {
    const bool is_sound = detail::passes(run, [&] { backend->connect()->inspect(change); });
    const std::vector<std::string> servers = change.servers();
    run.begin("survey", detail::key_count(*backend->connect(), servers));
    run.for_each(servers, [&](const std::string& server) {
      detail::survey_server(run, change, *backend->connect(), server, tally);
    });
    if (is_sound) detail::passes(run, [&] { tally.check_room(*backend->connect()); });
  });
  MoveSurvey survey = tally.result();
  survey.summary = std::move(summary);
  return survey;
}

void for_each_live_key(const Cluster& cluster, const MigrationOptions& options,
                       const std::function<void(std::span<const std::string_view>)>& visit) {
  const Placement ring(cluster);
  const auto backend = detail::backend_of(ring.cluster(), ring.cluster(), options.servers);
  std::vector<std::string> servers = detail::servers_of(ring);
  std::ranges::sort(servers);
  servers.erase(std::unique(servers.begin(), servers.end()), servers.end());
  std::mutex visiting;
  const MigrationSummary summary = detail::Run::of(options, [&](detail::Run& run) {
    run.begin("list", detail::key_count(*backend->connect(), servers));
    run.for_each(servers, [&](const std::string& server) {
      backend->connect()->list(server, [&](int, detail::Words keys) {
        std::vector<std::string_view> theirs(keys.begin(), keys.end());
        std::erase_if(theirs, [](auto key) { return key.starts_with(detail::reserved_prefix); });
        run.looked_at(keys.size());
        const std::lock_guard lock(visiting);
        visit(theirs);
      });
    });
  });
  if (!summary.complete)
    throw Error(ErrorCode::unavailable, "the listing of the keys was stopped before its end");
}

}  // namespace keywheel
