#include "io/observations.hpp"
#include "target.hpp"

namespace keywheel::fuzz {

void run(std::string_view input) {
  const std::vector<Node> nodes{{.name = "a", .address = "h:1"}, {.name = "b"}};
  may_refuse([&] {
    const cli::ObservationFile seen = cli::parse_observations(input, nodes);
    require(seen.keys.size() == seen.owners.size());
  });
}

}  // namespace keywheel::fuzz
