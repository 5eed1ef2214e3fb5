#include <keywheel/detail/published.hpp>

namespace keywheel::detail {

std::uint64_t next_generation() noexcept {
  static std::atomic<std::uint64_t> last{0};
  return ++last;
}

}  // namespace keywheel::detail
