#include <cstring>

#include "binding.hpp"

namespace tcnum::python {
namespace {

void translate_error(const std::exception_ptr& thrown, void* error_type) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    // Work is cancelled only by a signal's handler, whose exception is already set.
    if (PyErr_Occurred() != nullptr) return;
    // A message may quote bytes from a file.
    const auto length = static_cast<Py_ssize_t>(std::strlen(error.what()));
    const nb::object message = nb::steal(PyUnicode_DecodeUTF8(error.what(), length, "backslashreplace"));
    if (message.is_valid()) PyErr_SetObject(static_cast<PyObject*>(error_type), message.ptr());
  }
}

void bind_error(nb::module_& module) {
  const nb::handle type = PyErr_NewExceptionWithDoc(
      "tcnum.Error", "Bad input or a missing facility. The message says what was given and what would work.",
      PyExc_ValueError, nullptr);
  if (!type.is_valid()) throw nb::python_error();
  module.attr("Error") = type;
  nb::register_exception_translator(translate_error, type.ptr());
}

}  // namespace
}  // namespace tcnum::python

NB_MODULE(_core, module) {
  // The package's caches keep instances until the interpreter ends.
  nanobind::set_leak_warnings(false);
  module.attr("version") = TCNUM_PYTHON_VERSION;
  tcnum::python::bind_error(module);
  tcnum::python::bind_core(module);
  tcnum::python::bind_files(module);
  tcnum::python::bind_checking(module);
  tcnum::python::bind_fitting(module);
  tcnum::python::bind_laboratory(module);
}
