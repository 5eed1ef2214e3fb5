#include <cstddef>

#include "target.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  keywheel::fuzz::run({data, size});
  return 0;
}
