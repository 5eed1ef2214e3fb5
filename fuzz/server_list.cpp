#include <keywheel/import.hpp>
#include "target.hpp"

namespace keywheel::fuzz {

void run(std::string_view input) {
  for (const char* scheme : {"wheel", "libmemcached", "spymemcached", "pymemcache"}) {
    check_cluster([&] { return import_server_list(input, scheme).cluster; });
  }
}

}  // namespace keywheel::fuzz
