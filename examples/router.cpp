// Threads look keys up while the cluster changes under them.

#include <iostream>
#include <thread>

#include <keywheel/router.hpp>

int main() {
  keywheel::Cluster cluster{.nodes = {{.name = "cache-1"}, {.name = "cache-2"}}};
  keywheel::Router router{cluster};

  const std::jthread worker([&](const std::stop_token& stop) {
    keywheel::Router::Reader reader{router};  // One for each thread.
    while (!stop.stop_requested()) {
      const keywheel::Node* owner = reader.snapshot().current.owner("user:7");
      if (owner == nullptr) std::cerr << "every node is down\n";
    }
  });

  cluster.nodes.push_back({.name = "cache-3"});
  router.update(cluster);
  const keywheel::Route route = router.route("user:42");
  std::cout << "user:42: " << route.owner->name;
  if (route.previous != nullptr) std::cout << ", until now on " << route.previous->name;
  router.finish_change();

  router.mark_down(route.owner->name);
  std::cout << "; failed over to " << router.route("user:42").owner->name << '\n';
}
