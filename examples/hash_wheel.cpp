// A ring of your own objects, edited in place.

#include <iostream>
#include <string>

#include <keywheel/hash_wheel.hpp>

struct Server {
  std::string host;
  int port = 0;

  bool operator==(const Server&) const = default;
};

int main() {
  keywheel::HashWheel<Server> wheel;
  wheel.add({"cache-1", 6379}).add({"cache-2", 6379}).add({"cache-3", 6379}, 80);

  for (const Server* server : wheel.get_many("user:42", 2)) std::cout << server->host << ' ';

  // When the owner leaves, the second of those takes over.
  wheel.remove(*wheel.get("user:42"));
  std::cout << "-> " << wheel.get("user:42")->host << '\n';
}
