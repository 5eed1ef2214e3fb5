#pragma once

#include <new>

#include "module.hpp"

namespace keywheel::python {

/// Gives a class the method `locate(key)` as a plain METH_O function: nanobind's dispatch would
/// take longer than the lookup.
template <class Self, nb::object (*locate)(Self&, nb::object)>
void define_locate(nb::handle type) {
  static PyMethodDef method{
      "locate",
      [](PyObject* self, PyObject* key) -> PyObject* {
        try {
          if (nb::inst_ready(self)) [[likely]] {
            return locate(*nb::inst_ptr<Self>(self), nb::borrow(key)).release().ptr();
          }
          PyErr_SetString(PyExc_TypeError, "__init__ has not been called");
        } catch (nb::python_error& error) {
          error.restore();
        } catch (const Error& error) {
          const nb::object exception = exception_for(error);
          PyErr_SetObject(exception.type().ptr(), exception.ptr());
        } catch (const std::bad_alloc&) {
          PyErr_NoMemory();
        }
        return nullptr;
      },
      METH_O, "locate($self, key, /)\n--\n\nThe name of the key's owner, or None if it has none."};
  type.attr("locate") =
      nb::steal(PyDescr_NewMethod(reinterpret_cast<PyTypeObject*>(type.ptr()), &method));
}

}  // namespace keywheel::python
