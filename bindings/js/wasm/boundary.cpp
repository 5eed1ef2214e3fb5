#include "boundary.hpp"

#include <cstddef>

namespace keywheel::wasm {

Reply& reply() noexcept {
  static Reply last;
  return last;
}

KEYWHEEL_EXPORT int reply_error() noexcept { return reply().error; }
KEYWHEEL_EXPORT const char* reply_text() noexcept { return reply().text.data(); }
KEYWHEEL_EXPORT std::size_t reply_size() noexcept { return reply().text.size(); }

KEYWHEEL_EXPORT void reply_clear() noexcept {
  reply().error = 0;
  std::string().swap(reply().text);
}

}  // namespace keywheel::wasm
