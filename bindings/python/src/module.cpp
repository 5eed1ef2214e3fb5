#include "module.hpp"

#include <cstring>
#include <exception>

namespace keywheel::python {

nb::object exception_for(const Error& error) {
  // A message may quote a key or a path, which need not be UTF-8.
  const nb::bytes message(error.what(), std::strlen(error.what()));
  return nb::module_::import_("keywheel.errors")
      .attr("_from_native")(static_cast<int>(error.code()), message);
}

namespace {

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object exception = exception_for(error);
    PyErr_SetObject(exception.type().ptr(), exception.ptr());
  }
}

}  // namespace
}  // namespace keywheel::python

NB_MODULE(_native, module) {
  using namespace keywheel::python;
  // What a daemon thread holds at exit is never freed, and is no fault.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("version") = KEYWHEEL_VERSION;
  bind_placement(module);
  bind_router(module);
  bind_bounded_loads(module);
  bind_redis(module);
}
