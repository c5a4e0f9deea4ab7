// What the parts of the extension share. The extension is private to the package, whose Python side holds the
// interface, its types and its documentation.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "tcnum/catalog.hpp"
#include "tcnum/check.hpp"
#include "tcnum/matmul.hpp"
#include "tcnum/progress.hpp"

namespace tcnum::python {

namespace nb = nanobind;

using Words = std::vector<std::string>;
using Settings = std::vector<std::pair<std::string, std::string>>;

void bind_core(nb::module_& module);
void bind_profiles(nb::module_& module);
void bind_kernels(nb::module_& module);
void bind_files(nb::module_& module);
void bind_checking(nb::module_& module);
void bind_fitting(nb::module_& module);
void bind_laboratory(nb::module_& module);

/// Reads (array, format). The array is NumPy's, or (address, shape, strides) for a tensor's memory, and has
/// two or three dimensions. Returns false if it is anything else.
bool read_view(nb::handle source, MatrixView& view);

/// Reads a view for each member in order; an absent one has None for its array.
bool read_operands(nb::handle source, Operands& operands);

/// (codes, name of the format), where the codes are a NumPy array that takes over the matrix's memory.
nb::object to_python(Matrix matrix);

/// The package has just allocated the array, so it is writable.
inline MutableMatrixView writable(const MatrixView& view) {
  return {const_cast<void*>(view.data), view.format, view.shape, view.strides};
}

/// As Python's values, by name.
nb::dict to_dict(const std::vector<Field>& fields);

/// The argument of the Python class Unit, or the arguments of Instruction if there is a row.
nb::object describe(const Unit& unit, const Instruction* row);

/// The arguments of the Python class Instruction.
nb::tuple describe(const Instruction& row);

/// report() with the wrong outputs' places as bytes, and the heat map.
nb::dict report_of_check(const CheckResult& result);

/// While one lives, other Python threads run, Ctrl-C stops the work, and a terminal shows its progress.
class LongCall {
  /// Runs Python's signal handlers.
  bool goes_on(double fraction) {
    bar_.update(fraction);
    const nb::gil_scoped_acquire acquire;
    return PyErr_Occurred() == nullptr && PyErr_CheckSignals() == 0;
  }

  ProgressBar bar_{"tcnum"};
  ProgressScope scope_{[this](double fraction) { return goes_on(fraction); }};
  nb::gil_scoped_release release_;
};

/// For a call whose result is not a Python object.
using Unlocked = nb::call_guard<LongCall>;

/// The same for a part of a call.
auto unlocked(auto work) {
  const LongCall call;
  return work();
}

/// The first arguments of a Python Report, to which a caller adds the fields of its kind.
nb::dict report(const auto& value) {
  nb::dict fields;
  fields["text"] = to_string(value);
  if constexpr (requires { to_json(value); }) fields["json"] = to_json(value);
  return fields;
}

}  // namespace tcnum::python

namespace nanobind::detail {

template <>
struct type_caster<tcnum::MatrixView> {
  NB_TYPE_CASTER(tcnum::MatrixView, const_name("tuple"))

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    return tcnum::python::read_view(source, value);
  }
};

template <>
struct type_caster<tcnum::Operands> {
  NB_TYPE_CASTER(tcnum::Operands, const_name("tuple"))

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    return tcnum::python::read_operands(source, value);
  }
};

template <>
struct type_caster<tcnum::Matrix> {
  NB_TYPE_CASTER(tcnum::Matrix, const_name("tuple"))

  static handle from_cpp(tcnum::Matrix matrix, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    try {
      return tcnum::python::to_python(std::move(matrix)).release();
    } catch (const std::exception&) {
      return PyErr_NoMemory();
    }
  }
};

template <>
struct type_caster<tcnum::Position> {
  using Triple = std::tuple<tcnum::Index, tcnum::Index, tcnum::Index>;
  NB_TYPE_CASTER(tcnum::Position, const_name("tuple"))

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    Triple triple;
    if (!try_cast(source, triple)) return false;
    std::tie(value.batch, value.row, value.column) = triple;
    return true;
  }

  static handle from_cpp(const tcnum::Position& at, rv_policy policy, cleanup_list* cleanup) noexcept {
    return make_caster<Triple>::from_cpp(Triple(at.batch, at.row, at.column), policy, cleanup);
  }
};

}  // namespace nanobind::detail
