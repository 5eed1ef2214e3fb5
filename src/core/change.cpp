#include "core/change.hpp"

#include <set>

#include <keywheel/error.hpp>
#include <keywheel/plan.hpp>

#include "core/tally.hpp"

namespace keywheel::detail {
namespace {

/// An estimate can miss a small flow, and no table shows where one particular key goes.
bool flows_are_complete(const Placement& from, const Placement& to) {
  return share_cells(from.layout(), to.layout()) &&
         from.layout().key_hash() == to.layout().key_hash();
}

std::vector<std::string> distinct(const std::vector<std::string>& servers) {
  const std::set<std::string> all(servers.begin(), servers.end());
  return {all.begin(), all.end()};
}

}  // namespace

std::vector<std::string> servers_of(const Placement& placement) {
  std::vector<std::string> servers;
  for (const NodeId id : placement.layout().roster().members())
    servers.push_back(placement.node(id).endpoint());
  return servers;
}

bool place_alike(const Placement& a, const Placement& b) {
  return a.fingerprint() == b.fingerprint() && servers_of(a) == servers_of(b);
}

std::string node_at(const Placement& ring, const std::string& server) {
  for (const NodeId id : ring.layout().roster().members()) {
    if (ring.node(id).endpoint() == server) return ring.node(id).name;
  }
  return "";
}

Change::Change(const Placement& from, const Placement& to) : from_(from), to_(to) {
  for (const Placement* ring : {&from, &to}) {
    if (ring->layout().roster().members().empty())
      throw Error(ErrorCode::invalid, "a ring has no usable node");
    if (ring->cluster().replicas > 1) {
      throw Error(ErrorCode::invalid,
                  "replicas: a ring keeps " + std::to_string(ring->cluster().replicas) +
                      " copies of each key, and only single copies can be moved");
    }
  }
}

Change::Role Change::role(const std::string& server, std::string_view key) const noexcept {
  if (key.starts_with(reserved_prefix)) return Role::reserved;
  const bool will_own = target(key) == server;
  if (source(key) == server) return will_own ? Role::stays : Role::leaves;
  return will_own ? Role::arrives : Role::stray;
}

std::vector<std::string> Change::servers() const {
  std::set<std::string> all;
  for (const Placement* ring : {&from_, &to_}) {
    for (std::string& server : servers_of(*ring)) all.insert(std::move(server));
  }
  return {all.begin(), all.end()};
}

Change::Flows Change::flows() const {
  const Plan result = plan(from_, to_);
  Flows flows;
  std::vector<double> kept(from_.cluster().nodes.size(), 1);
  for (const Move& move : result.moves) {
    const double part = std::min(1.0, move.share / result.before.nodes[move.from].share);
    kept[move.from] -= part;
    flows[from_.node(move.from).endpoint()][to_.node(move.to).endpoint()] += part;
  }
  for (const AddressChange& moved : result.address_changes) {
    const NodeId before = from_.cluster().find(moved.node);
    const bool in_both = result.before.nodes[before].share > 0 &&
                         result.after.nodes[to_.cluster().find(moved.node)].share > 0;
    if (in_both) flows[moved.from][moved.to] += std::max(kept[before], 0.0);
  }
  for (auto& [source, targets] : flows) targets.erase(source);
  std::erase_if(flows, [](const auto& flow) { return flow.second.empty(); });
  return flows;
}

std::vector<std::string> Change::sources() const {
  if (!flows_are_complete(from_, to_)) return distinct(servers_of(from_));
  std::vector<std::string> sources;
  for (const auto& [source, targets] : flows()) sources.push_back(source);
  return sources;
}

std::vector<std::string> Change::targets() const {
  if (!flows_are_complete(from_, to_)) return distinct(servers_of(to_));
  std::set<std::string> all;
  for (const auto& [source, targets] : flows()) {
    for (const auto& [target, part] : targets) all.insert(target);
  }
  return {all.begin(), all.end()};
}

}  // namespace keywheel::detail
