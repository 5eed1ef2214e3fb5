// Nine requests for one hot key, on nodes that may take no more than their share.

#include <iostream>
#include <vector>

#include <keywheel/bounded_loads.hpp>

int main() {
  const keywheel::Placement placement{{.nodes = {{.name = "a"}, {.name = "b"}, {.name = "c"}}}};
  keywheel::BoundedLoads loads{placement, 1.0};
  const auto print = [&] {
    std::cout << loads.load("a") << ' ' << loads.load("b") << ' ' << loads.load("c") << '\n';
  };

  std::vector<keywheel::Lease> running(9);
  for (keywheel::Lease& lease : running) lease = loads.acquire("hot");  // Send it to lease.node().
  print();
  running.clear();
  print();
}
