#include "target.hpp"

namespace keywheel::fuzz {

void run(std::string_view input) {
  check_cluster([&] { return parse_cluster(input); });
}

}  // namespace keywheel::fuzz
