#include "move/marker.hpp"
#include "move/key_digest.hpp"
#include "target.hpp"

namespace keywheel::fuzz {

void run(std::string_view input) {
  if (const auto marker = detail::Marker::parse(input)) {
    require(detail::Marker::parse(marker->text()).has_value());
  }
  if (const auto digest = detail::KeyDigest::parse(input)) {
    require(detail::KeyDigest::parse(digest->text()).has_value());
  }
}

}  // namespace keywheel::fuzz
