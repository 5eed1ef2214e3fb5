// Four threads count page views in one map.

#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include <keywheel/sharded_map.hpp>

int main() {
  keywheel::ShardedMap<std::string, int> views;

  std::vector<std::thread> workers(4);
  for (std::thread& worker : workers) {
    worker = std::thread([&views] {
      for (int i = 0; i < 1000; ++i) {
        const char* page = i % 10 == 0 ? "/about" : "/";
        views.get_or_insert(page, [] { return 0; }, [](int& count) { ++count; });
      }
    });
  }
  for (std::thread& worker : workers) worker.join();

  std::cout << views.size() << " pages, " << views.get("/about").value_or(0) << " about\n";
}
