// The main thread: ports, signals and reloads. Workers serve the clients.

#include "proxy/proxy.hpp"

#include <malloc.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <csignal>
#include <utility>

#include <fmt/format.h>

#include "core/text.hpp"
#include "proxy/admin.hpp"
#include "proxy/load/answer.hpp"
#include "proxy/log.hpp"
#include "proxy/pool.hpp"

namespace keywheel::detail::proxy {
namespace {

using std::chrono::milliseconds;

constexpr std::size_t most_clients_ever = 100'000;

// While it drains, a client is closed between two requests: at first only if it is quiet, so that
// one which connects for a few commands can end by itself.
constexpr milliseconds quiet_enough{250};
constexpr milliseconds busy_clients_stay{3'000};
constexpr milliseconds longest_drain{10'000};

/// Leaves a quarter of the descriptors for servers, files and the other ports.
std::size_t room_for_clients() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::min<std::size_t>(limit.rlim_cur - limit.rlim_cur / 4, most_clients_ever);
}

void prepare_process() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
  // Or each large value would get fresh pages from the kernel, which costs more than copying it.
  ::mallopt(M_MMAP_THRESHOLD, 16 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

/// Threads that start later inherit the mask.
Descriptor catch_signals() {
  sigset_t signals{};
  sigemptyset(&signals);
  // twemproxy survives the last four, so scripts may send them.
  for (const int signal : {SIGHUP, SIGRTMIN, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGTTIN, SIGTTOU})
    sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  Descriptor descriptor(::signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!descriptor) throw_errno("signals", "be caught");
  return descriptor;
}

class Proxy final : Poller::Watcher {
 public:
  explicit Proxy(const ProxyOptions& options) : options_(options) {
    poller_.watch(signals_.get(), *this);
    for (std::size_t i = 0; i < options.threads; ++i)
      workers_.push_back(std::make_unique<Worker>());
  }
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;
  ~Proxy() {
    for (const auto& worker : workers_) worker->stop();
  }

  void start() {
    load();
    std::vector<std::string> addresses;
    addresses.reserve(served_.size());
    for (const auto& [address, served] : served_) addresses.push_back(address);

    const Reporter reporter = [this] { return report(); };
    if (options_.admin) {
      admin_.emplace(poller_, *options_.admin, addresses, reporter,
                     [this](const LoadRequest& request) { return load_page(request); });
    }
    if (options_.stats) stats_.emplace(poller_, *options_.stats, addresses, reporter);
  }

  void serve() {
    constexpr std::chrono::seconds between_tidyings{10};
    for (Time next = poller_.now() + between_tidyings; stops_ == 0; poller_.wait(next)) {
      if (poller_.now() < next) continue;
      end_removed_pools();
      // malloc keeps what a burst of large replies has freed, until it is asked to give it back.
      ::malloc_trim(0);
      next = poller_.now() + between_tidyings;
    }
    drain();
  }

 private:
  struct Served {
    Pool* pool = nullptr;
    std::unique_ptr<Port> port;
  };

  void ready(std::uint32_t /*events*/) override {
    for (signalfd_siginfo signal{}; ::read(signals_.get(), &signal, sizeof signal) > 0;) {
      // Two SIGHUPs can merge into one, so a request that wants an answer comes as SIGRTMIN.
      if (signal.ssi_signo == SIGHUP || std::cmp_equal(signal.ssi_signo, SIGRTMIN)) {
        const std::string problem = stops_ == 0 ? reload() : "the proxy is stopping";
        if (signal.ssi_code == SI_QUEUE && options_.answer_reload)
          options_.answer_reload(signal.ssi_int, problem);
      }
      if (signal.ssi_signo == SIGINT || signal.ssi_signo == SIGTERM) ++stops_;
    }
  }

  [[nodiscard]] std::size_t clients() const {
    std::size_t count = 0;
    for (const auto& pool : pools_) count += pool->clients();
    return count;
  }

  static std::string_view refusal(const Pool& pool) {
    if (pool.current().config->client_tls) return "";
    return pool.current().is_memcached() ? "ERROR Too many open connections\r\n"
                                         : "-ERR max number of clients reached\r\n";
  }

  void accepted(Pool& pool, Descriptor client) {
    const std::size_t most = pool.current().config->most_clients;
    const bool is_pool_full = most > 0 && pool.clients() >= most;
    if (!is_pool_full && clients() < most_clients_)
      return pool.admit(std::move(client), next_worker_++ % workers_.size());
    pool.count_refusal();
    std::ignore = write_all(client.get(), refusal(pool));
    log_sparingly(Level::warning,
                  is_pool_full
                      ? fmt::format("refused a client: client_connections is {}", most)
                      : fmt::format("refused a client: there is room for {}; see `ulimit -n`",
                                    most_clients_));
  }

  /// The pool that a config is the next version of: that on its port, or else that of its name.
  [[nodiscard]] Pool* forerunner(const PoolConfig& config,
                                 const std::vector<PoolConfig>& all) const {
    if (const auto found = served_.find(config.port.address); found != served_.end())
      return found->second.pool;
    for (const auto& [address, served] : served_) {
      const auto takes_port = [&](const PoolConfig& other) {
        return other.port.address == served.pool->current().config->port.address;
      };
      if (served.pool->current().config->name == config.name &&
          std::ranges::none_of(all, takes_port))
        return served.pool;
    }
    return nullptr;
  }

  /// Changes nothing unless all of it succeeds.
  void load() {
    const std::vector<PoolConfig> configs = read_pools(options_.pools);
    const std::string admin_password =
        options_.admin ? password_from_environment(admin_password_variable) : "";
    std::vector<std::unique_ptr<Pool>> new_pools;
    std::map<std::string, Served> next;
    std::vector<std::pair<Pool*, Pool::Prepared>> changes;
    for (const PoolConfig& config : configs) {
      Pool* pool = forerunner(config, configs);
      if (pool == nullptr)
        pool = new_pools.emplace_back(std::make_unique<Pool>(poller_, workers_)).get();
      changes.emplace_back(pool, pool->prepare(config));
      next[config.port.address].pool = pool;
    }
    for (const auto& change : changes) {
      Pool* pool = change.first;
      const PortConfig& port = change.second.config->port;
      if (served_.contains(port.address)) continue;
      const auto identity = [pool, first = change.second.identity()] {
        return pool->current().source ? pool->current().identity() : first;
      };
      next.at(port.address).port = std::make_unique<Port>(
          poller_, port,
          Port::Handlers{identity,
                         [this, pool](Descriptor client) { accepted(*pool, std::move(client)); },
                         [pool] { return refusal(*pool); }});
    }
    for (auto& [pool, prepared] : changes) pool->apply(std::move(prepared));
    // One that has lost its port goes on serving the clients that it has.
    for (auto& pool : new_pools) pools_.push_back(std::move(pool));
    for (auto& [address, served] : next) {
      if (served.port) {
        log(Level::notice,
            fmt::format("pool {} listens on {}",
                        detail::quoted(served.pool->current().config->name), address));
      } else {
        served.port = std::move(served_.at(address).port);
      }
    }
    served_ = std::move(next);
    admin_password_ = admin_password;
  }

  void end_removed_pools() {
    std::erase_if(pools_, [this](const std::unique_ptr<Pool>& pool) {
      const auto is_its_port = [&](const auto& port) { return port.second.pool == pool.get(); };
      return std::ranges::none_of(served_, is_its_port) &&
             pool->wind_down(Poller::Clock::now() + workers_answer_within);
    });
  }

  /// Returns what was wrong, if anything.
  std::string reload() {
    try {
      open_log(options_.log_file, options_.verbosity);
    } catch (const Error& error) {
      log(Level::error, error.what());
    }
    try {
      load();
      end_removed_pools();
      log(Level::notice, "reloaded");
      return "";
    } catch (const std::exception& error) {
      log(Level::error, fmt::format("not reloaded, so the last config goes on: {}", error.what()));
      return error.what();
    }
  }

  std::optional<Report> report() {
    const Time now = Poller::Clock::now();
    Report all{std::chrono::duration_cast<std::chrono::seconds>(now - started_)};
    for (const auto& [address, served] : served_) {
      std::optional<PoolReport> pool = served.pool->report(now + workers_answer_within);
      if (!pool) return std::nullopt;
      all.pools.push_back(std::move(*pool));
    }
    return all;
  }

  [[nodiscard]] Page load_page(const LoadRequest& request) const {
    std::vector<Pool*> pools;
    pools.reserve(served_.size());
    for (const auto& [address, served] : served_) pools.push_back(served.pool);
    return answer_load(request, admin_password_, pools);
  }

  void drain() {
    for (const auto& [address, served] : served_) served.port->accept();
    served_.clear();
    admin_.reset();
    stats_.reset();
    log(Level::notice, fmt::format("stopping, with {} clients to finish", clients()));
    const Time began = poller_.now();
    // A second signal ends it at once.
    while (clients() > 0 && stops_ == 1 && poller_.now() < began + longest_drain) {
      const milliseconds quiet =
          poller_.now() < began + busy_clients_stay ? quiet_enough : milliseconds(0);
      for (const auto& worker : workers_)
        worker->post([own = worker.get(), quiet] { own->dismiss_idle(quiet); });
      poller_.wait(poller_.now() + milliseconds(20));
    }
    log(Level::notice, "stopped");
  }

  const ProxyOptions& options_;
  Descriptor signals_ = catch_signals();
  Poller poller_;
  Time started_ = poller_.now();
  std::size_t most_clients_ = room_for_clients();
  std::vector<std::unique_ptr<Worker>> workers_;
  std::size_t next_worker_ = 0;
  std::vector<std::unique_ptr<Pool>> pools_;
  /// By address.
  std::map<std::string, Served> served_;
  std::string admin_password_;
  std::optional<AdminPort> admin_;
  std::optional<StatsPort> stats_;
  int stops_ = 0;
};

}  // namespace

void run_proxy(const ProxyOptions& options, const std::function<void()>& ready) {
  prepare_process();
  open_log(options.log_file, options.verbosity);
  Proxy proxy(options);
  proxy.start();
  ready();
  proxy.serve();
}

}  // namespace keywheel::detail::proxy
