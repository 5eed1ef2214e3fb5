#include "move/online_steps.hpp"

#include "client/transfer.hpp"
#include "move/batch_size.hpp"
#include "move/redis_server.hpp"

namespace keywheel::detail {
namespace {

constexpr std::size_t most_batch_keys = 500;

/// What must hold still on the servers that are copied to, for the copies to be trusted.
class TargetWatch {
 public:
  TargetWatch(Links& links, const Topology& topology) : links_(links) {
    for (const std::string& target : topology.change.targets())
      before_.emplace(target, ServerInfo::of(links, target));
  }

  void check() const {
    for (const auto& [target, before] : before_) {
      const ServerInfo now = ServerInfo::of(links_, target);
      const bool restarted = now.text("run_id") != before.text("run_id");
      if (!restarted && now.number("evicted_keys") == before.number("evicted_keys")) continue;
      throw Error(ErrorCode::conflict,
                  target +
                      (restarted ? ": it restarted"
                                 : ": it evicted keys, so raise its maxmemory; that was") +
                      " during the copy. Nothing was deleted; run the command again");
    }
  }

 private:
  Links& links_;
  std::map<std::string, ServerInfo> before_;
};

/// Copies one source's keys, in batches.
class Copier {
 public:
  Copier(Run& run, Links& links, const Topology& topology, const std::string& source)
      : run_(run), links_(links), topology_(topology), source_(source) {}

  void add(int database, std::string_view key) {
    if (database != database_) flush();
    database_ = database;
    keys_.emplace_back(key);
    if (keys_.size() >= run_.batch_keys(batch_size_.keys())) flush();
  }

  void flush() {
    if (keys_.empty()) return;
    run_.pace(keys_.size());
    const std::vector<std::string_view> keys(keys_.begin(), keys_.end());
    Transferred result = retrying(links_, [&] {
      return transfer(links_, topology_, source_, database_, keys, /*mark=*/false);
    });
    run_.copied(result.keys, result.bytes);
    for (auto& [key, cause] : result.failures)
      run_.failed({source_, database_, std::move(key), std::move(cause)});
    batch_size_.learn(keys.size(), result.bytes);
    keys_.clear();
  }

 private:
  Run& run_;
  Links& links_;
  const Topology& topology_;
  const std::string& source_;
  int database_ = 0;
  std::vector<std::string> keys_;
  BatchSize batch_size_;
};

/// Returns how many of the keys there were.
std::uint64_t unlink_fenced(const Epoch& epoch, Link& link, Words keys) {
  // unpack() takes only some thousands of values.
  static const std::string script = fenced_script(R"(
local count = 0
for i = 3, #ARGV, 1000 do
  count = count + redis.call('UNLINK', unpack(ARGV, i, math.min(i + 999, #ARGV)))
end
return count)",
                                                  /*when_full=*/true);
  std::string command;
  epoch.append_eval(command, script, link.database(), keys.size());
  for (const std::string_view key : keys) append_word(command, key);
  link.send(command);
  return link.checked(epoch.unfenced(link, link.receive())).integer;
}

}  // namespace

void raise_all(Links& links, const Topology& topology) {
  for (const std::string& server : topology.change.servers()) {
    retrying(links, [&] { topology.epoch.raise(links.to(server)); });
  }
}

void delete_fenced(Run& run, Links& links, const Epoch& epoch, const std::string& server,
                   int database, Words keys) {
  run.delete_paced(keys, most_batch_keys, [&](Words batch) {
    return retrying(links, [&] { return unlink_fenced(epoch, links.to(server, database), batch); });
  });
}

LeavingKeys copy_forward(Run& run, const Topology& topology) {
  const std::vector<std::string> sources = topology.change.sources();
  Links control(run.options().servers);
  raise_all(control, topology);
  const TargetWatch targets(control, topology);
  run.begin("copy", count_keys(control, sources));
  // Each list holds a file open. Sources past this many are scanned again instead.
  constexpr std::size_t most_lists = 256;
  LeavingKeys leaving;
  for (std::size_t i = 0; i < std::min(sources.size(), most_lists); ++i)
    leaving.try_emplace(sources[i]);

  run.for_each(sources, [&](const std::string& source) {
    Links links(run.options().servers);
    Copier copier(run, links, topology, source);
    const auto list = leaving.find(source);
    scan_keys(links, source, [&](int database, Words keys) {
      for (const std::string_view key : keys) {
        const Change::Role role = topology.change.role(source, key);
        if (role == Change::Role::stray) run.stray({source, database, std::string(key)});
        if (role != Change::Role::leaves) continue;
        copier.add(database, key);
        if (list != leaving.end()) list->second.add(database, key);
      }
      run.looked_at(keys.size());
    });
    copier.flush();
  });
  targets.check();
  return leaving;
}

void copy_back(Run& run, const Topology& topology) {
  Links control(run.options().servers);
  raise_all(control, topology);
  const TargetWatch targets(control, topology);
  run.begin("copy back", 0);
  run.for_each(servers_of(topology.change.from()), [&](const std::string& source) {
    Links links(run.options().servers);
    Copier copier(run, links, topology, source);
    const auto copy = [&](int database, Words keys) {
      for (const std::string_view key : keys) copier.add(database, key);
      run.looked_at(keys.size());
    };
    scan_keys(links, source, copy, move_marks);
    copier.flush();
  });
  targets.check();
}

void clean(Run& run, const Topology& topology, LeavingKeys& known) {
  const std::vector<std::string> sources = topology.change.sources();
  Links control(run.options().servers);
  raise_all(control, topology);
  std::uint64_t total = 0;
  for (const std::string& source : sources)
    total += known.contains(source) ? known.at(source).size() : count_keys(control, {source});
  run.begin("clean", total);

  run.for_each(sources, [&](const std::string& source) {
    Links links(run.options().servers);
    const auto delete_leaving = [&](int database, Words keys) {
      std::vector<std::string_view> leaving;
      std::copy_if(keys.begin(), keys.end(), std::back_inserter(leaving),
                   [&](std::string_view key) {
                     return topology.change.role(source, key) == Change::Role::leaves;
                   });
      delete_fenced(run, links, topology.epoch, source, database, leaving);
      run.looked_at(keys.size());
    };
    if (known.contains(source)) {
      known.at(source).for_each(most_batch_keys, delete_leaving);
    } else {
      scan_keys(links, source, delete_leaving);
    }
  });

  delete_marks(control, topology.epoch, topology.change.servers());
}

void delete_marks(Links& links, const Epoch& epoch, const std::vector<std::string>& servers) {
  for (const std::string& server : servers) {
    for (const auto& entry : ServerInfo::of(links, server).databases()) {
      retrying(links, [&] {
        return unlink_fenced(epoch, links.to(server, entry.first),
                             std::array{move_marks, revert_marks});
      });
    }
  }
}

}  // namespace keywheel::detail
