#include <keywheel/import.hpp>
#include "target.hpp"

namespace keywheel::fuzz {

void run(std::string_view input) {
  check_cluster([&] { return import_nginx(input).cluster; });
}

}  // namespace keywheel::fuzz
