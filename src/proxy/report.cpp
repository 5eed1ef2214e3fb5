#include "proxy/report.hpp"

#include <unistd.h>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <keywheel/version.hpp>

#include "schemes/host_port.hpp"

namespace keywheel::detail::proxy {
namespace {

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char letter : value) {
    if (letter == '\\' || letter == '"' || letter == '\n') text += '\\';
    text += letter == '\n' ? 'n' : letter;
  }
  return text + '"';
}

/// Collects samples in any order. The format wants those of one metric together.
class Metrics {
 public:
  template <class Value>
  void add(std::string_view name, std::string_view help, std::string_view labels, Value value) {
    sample(family(name, name.ends_with("_total") ? "counter" : "gauge", help), name, labels, value);
  }

  void add(std::string_view subject, const std::string& labels, const Tally& tally) {
    const std::string name = fmt::format("{}_duration_seconds", subject);
    add(fmt::format("{}_requests_total", subject), "Requests that have ended.", labels,
        tally.requests());
    add(fmt::format("{}_errors_total", subject), "Those that ended in an error.", labels,
        tally.errors);
    std::string& out = family(name, "histogram", "From a request's arrival to its reply's.");
    std::uint64_t count = 0;
    for (std::size_t i = 0; i < tally.buckets.size(); ++i) {
      const double bound = static_cast<double>(Tally::first_bound << i) / 1e6;
      count += tally.buckets[i];
      sample(
          out, name + "_bucket",
          labels + ',' + label("le", i + 1 < tally.buckets.size() ? fmt::to_string(bound) : "+Inf"),
          count);
    }
    sample(out, name + "_sum", labels, static_cast<double>(tally.nanoseconds) / 1e9);
    sample(out, name + "_count", labels, count);
  }

  [[nodiscard]] std::string text() const {
    std::string all;
    for (const auto& [name, lines] : families_) all += lines;
    return all;
  }

 private:
  std::string& family(std::string_view name, std::string_view type, std::string_view help) {
    std::string& out = families_[std::string(name)];
    if (out.empty())
      out = fmt::format("# HELP keywheel_{0} {1}\n# TYPE keywheel_{0} {2}\n", name, help, type);
    return out;
  }

  template <class Value>
  static void sample(std::string& out, std::string_view name, std::string_view labels,
                     Value value) {
    fmt::format_to(std::back_inserter(out), "keywheel_{}{{{}}} {}\n", name, labels, value);
  }

  std::map<std::string, std::string> families_;
};

const ServerStats& stats_of(const PoolReport& pool, const std::string& address) {
  static const ServerStats none;
  const auto found = pool.stats.servers.find(address);
  return found == pool.stats.servers.end() ? none : found->second;
}

/// twemproxy leaves memcached's usual port out of a name that it makes up.
std::string twemproxy_name(const Node& node) {
  const HostPort parts(node.name);
  return node.address.empty() && parts.port_number() == memcached_port ? std::string(parts.host)
                                                                       : node.name;
}

}  // namespace

std::string metrics_text(const Report& report) {
  Metrics metrics;
  metrics.add("uptime_seconds", "Since the proxy started.", label("version", version()),
              report.uptime.count());
  for (const PoolReport& pool : report.pools) {
    const std::string own = label("pool", pool.name);
    metrics.add("client_connections", "Clients that are connected.", own, pool.clients);
    metrics.add("client_connections_total", "Clients that were let in.", own, pool.accepted);
    metrics.add("client_refusals_total", "Clients that were past a limit.", own, pool.refused);
    metrics.add("ejections_total", "Servers ejected by auto_eject_hosts.", own, pool.ejections);
    metrics.add("ring_version", "Rises with each ring; 0 for a fixed one.", own, pool.ring_version);
    metrics.add("ring_epoch", "0 for a ring with no guard.", own, pool.ring->epoch.number());
    metrics.add("store_up", "Whether the ring is known to be the newest.", own,
                int{pool.follows_store});
    for (const Phase phase :
         {Phase::stable, Phase::move, Phase::clean, Phase::revert, Phase::revert_clean})
      metrics.add("ring_phase", "1 for the phase that the ring is in.",
                  own + ',' + label("phase", to_string(phase)), int{phase == pool.ring->phase});
    for (const auto& [name, tally] : pool.stats.commands)
      metrics.add("command", own + ',' + label("command", name), tally);
    for (const std::string& address : pool.ring->change.servers()) {
      const ServerStats& server = stats_of(pool, address);
      const std::string labels = own + ',' + label("server", address);
      metrics.add("server", labels, server.tally);
      metrics.add("server_up", "0 while its commands fail at once.", labels, int{server.down == 0});
      metrics.add("server_connections", "Connections to it.", labels, server.server_connections);
      metrics.add("server_connection_failures_total", "Timeouts included.", labels,
                  server.server_eof + server.server_err + server.server_timedout);
    }
  }
  return metrics.text();
}

std::string stats_json(const Report& report) {
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  nlohmann::ordered_json json{{"service", "nutcracker"},
                              {"source", host.data()},
                              {"version", version()},
                              {"uptime", report.uptime.count()},
                              {"timestamp", std::time(nullptr)},
                              {"total_connections", 0},
                              {"curr_connections", 0}};
  std::uint64_t accepted = 0;
  std::uint64_t open = 0;
  for (const PoolReport& pool : report.pools) {
    nlohmann::ordered_json own{
        {"client_eof", pool.stats.client_eof},       {"client_err", pool.stats.client_err},
        {"client_connections", pool.clients},        {"server_ejects", pool.ejections},
        {"forward_error", pool.stats.forward_error}, {"fragments", pool.stats.fragments}};
    for (const Node& node : pool.ring->change.to().cluster().nodes) {
      const ServerStats& stats = stats_of(pool, node.endpoint());
      const auto ejected = pool.ejected_at.find(node.endpoint());
      nlohmann::ordered_json server{
          {"requests", stats.tally.requests()},
          {"server_ejected_at", ejected == pool.ejected_at.end() ? 0 : ejected->second}};
      for (const auto& [name, count] : server_counts) server[std::string(name)] = stats.*count;
      own[twemproxy_name(node)] = std::move(server);
    }
    json[pool.name] = std::move(own);
    accepted += pool.accepted;
    open += pool.clients;
  }
  json["total_connections"] = accepted;
  json["curr_connections"] = open;
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

}  // namespace keywheel::detail::proxy
