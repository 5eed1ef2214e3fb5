// A router that follows a store. With etcd, the location would be etcd://host:2379/key.

#include <unistd.h>

#include <iostream>
#include <thread>

#include <keywheel/follower.hpp>
#include <keywheel/ring_file.hpp>

int main() {
  const auto folder =
      std::filesystem::temp_directory_path() / ("follow-" + std::to_string(getpid()));
  std::filesystem::create_directory(folder);
  const auto store = keywheel::open_store(folder / "ring.json");
  store->publish(keywheel::format_cluster({.nodes = {{.name = "cache-1"}}}), std::nullopt);
  {
    keywheel::Router router;
    const keywheel::Follower follower{router, store->location()};
    std::cout << "version " << router.snapshot()->version << '\n';

    // Some other process would do this.
    store->publish(keywheel::format_cluster({.nodes = {{.name = "cache-2"}}}), store->read());
    while (router.route("user:42").owner->name != "cache-2") std::this_thread::yield();
    std::cout << "version " << router.snapshot()->version << '\n';
  }
  std::filesystem::remove_all(folder);
}
