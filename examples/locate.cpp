// Looks a key up in a ring file, then asks what one more node would move.
//
//   c++ -std=c++20 locate.cpp $(pkg-config --cflags --libs keywheel) -o locate
//   ./locate before.json user:42

#include <array>
#include <cstddef>
#include <iostream>

#include <keywheel/keywheel.hpp>

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: locate RING KEY\n";
    return 2;
  }
  try {
    keywheel::Cluster cluster = keywheel::read_cluster(argv[1]);
    const keywheel::Placement placement{cluster};

    const keywheel::NodeId owner = placement.locate(argv[2]);
    std::cout << "owner: " << (owner == keywheel::no_node ? "none" : placement.node(owner).name);

    std::array<keywheel::NodeId, 3> replicas{};
    const std::size_t count = placement.replicas(argv[2], replicas);
    std::cout << "\nreplicas:";
    for (std::size_t i = 0; i < count; ++i) {
      std::cout << ' ' << placement.node(replicas[i]).name;
    }

    cluster.nodes.push_back({.name = "one-more"});
    const keywheel::Plan plan = keywheel::plan(placement, keywheel::Placement{cluster});
    std::cout << "\none more node moves: " << 100 * plan.moved << "%\n";
  } catch (const keywheel::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
