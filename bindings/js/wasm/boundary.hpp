#pragma once

// What crosses between the module and src/engine.js. No exception does.

#include <new>
#include <stdexcept>
#include <string>
#include <utility>

#include <keywheel/error.hpp>

/// Emscripten exports what is marked as used.
#define KEYWHEEL_EXPORT extern "C" __attribute__((used, visibility("default")))

namespace keywheel::wasm {

/// What the last call left for JavaScript to collect: its text, or its error's code and message.
struct Reply {
  int error = 0;
  std::string text;
};

[[nodiscard]] Reply& reply() noexcept;

/// Returns what `work` does. If that throws, fills in reply() and returns zero.
template <class Work>
auto guarded(const Work& work) noexcept -> decltype(work()) {
  const auto fail = [](ErrorCode code, const char* message) {
    reply() = {static_cast<int>(code), message};
  };
  try {
    return work();
  } catch (const Error& error) {
    fail(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::limit, "no memory");
  } catch (const std::exception& error) {
    fail(ErrorCode::invalid, error.what());
  }
  return decltype(work())();
}

}  // namespace keywheel::wasm
