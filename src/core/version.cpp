#include <keywheel/version.hpp>

namespace keywheel {

std::string_view version() noexcept { return KEYWHEEL_VERSION; }

}  // namespace keywheel
