// Between Python's arrays and the library's matrices.
#include <nanobind/ndarray.h>

#include <memory>

#include "binding.hpp"

namespace tcnum::python {
namespace {

/// The start of NumPy's PyArrayInterface, which `__array_struct__` points to. Unlike DLPack and the buffer
/// protocol it describes arrays of ml_dtypes' types, and it needs none of NumPy's headers.
struct ArrayInterface {
  int two;
  int dimensions;
  char kind;
  int item_size;
  int flags;
  const Py_intptr_t* shape;
  const Py_intptr_t* strides;  ///< In bytes.
  const void* data;
};

/// `stride_of(axis)` is in elements.
bool set_layout(MatrixView& view, Index dimensions, const auto* shape, auto stride_of) {
  if (dimensions != 2 && dimensions != 3) return false;
  const Index row = dimensions - 2;
  view.shape = {row == 0 ? 1 : shape[0], shape[row], shape[row + 1]};
  view.strides = {row == 0 ? 0 : stride_of(0), stride_of(row), stride_of(row + 1)};
  return true;
}

bool read_numpy_array(nb::handle source, MatrixView& view) {
  static const nb::handle attribute = PyUnicode_InternFromString("__array_struct__");
  const nb::object capsule = nb::getattr(source, attribute, nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), nullptr) == 0) return false;
  const auto& array = *static_cast<const ArrayInterface*>(PyCapsule_GetPointer(capsule.ptr(), nullptr));
  if (array.item_size != view.format.bytes()) return false;
  view.data = array.data;
  return set_layout(view, array.dimensions, array.shape,
                    [&](Index axis) { return Index{array.strides[axis]} / array.item_size; });
}

bool read_address(nb::handle source, MatrixView& view) {
  std::tuple<std::uintptr_t, std::vector<Index>, std::vector<Index>> array;
  if (!nb::try_cast(source, array)) return false;
  const std::vector<Index>& shape = std::get<1>(array);
  const std::vector<Index>& strides = std::get<2>(array);
  view.data = reinterpret_cast<const void*>(std::get<0>(array));
  return shape.size() == strides.size() &&
         set_layout(view, std::ssize(shape), shape.data(), [&](Index axis) { return strides.data()[axis]; });
}

bool is_tuple_of(nb::handle source, Py_ssize_t size) {
  return PyTuple_Check(source.ptr()) && PyTuple_Size(source.ptr()) == size;
}

nb::handle item(nb::handle tuple, Py_ssize_t index) { return PyTuple_GetItem(tuple.ptr(), index); }

}  // namespace

bool read_view(nb::handle source, MatrixView& view) {
  const Format* format = nullptr;
  if (!is_tuple_of(source, 2) || !nb::try_cast(item(source, 1), format) || format == nullptr) return false;
  view.format = *format;
  const nb::handle array = item(source, 0);
  return PyTuple_Check(array.ptr()) ? read_address(array, view) : read_numpy_array(array, view);
}

bool read_operands(nb::handle source, Operands& operands) {
  const auto optional = {&operands.c, &operands.a_index, &operands.a_scale, &operands.b_scale,
                         &operands.bias};
  if (!is_tuple_of(source, 2 + std::ssize(optional))) return false;
  if (!read_view(item(source, 0), operands.a) || !read_view(item(source, 1), operands.b)) return false;
  Py_ssize_t next = 2;
  for (std::optional<MatrixView>* operand : optional) {
    const nb::handle pair = item(source, next++);
    const bool is_absent = is_tuple_of(pair, 2) && item(pair, 0).is_none();
    if (!is_absent && !read_view(pair, operand->emplace())) return false;
  }
  return true;
}

nb::object to_python(Matrix matrix) {
  auto owned = std::make_unique<Matrix>(std::move(matrix));
  const MutableMatrixView view = owned->mutable_view();
  const nb::capsule owner(owned.release(), [](void* kept) noexcept { delete static_cast<Matrix*>(kept); });
  const auto size = [](Index extent) { return static_cast<std::size_t>(extent); };
  nb::ndarray<nb::numpy> codes(
      view.data, {size(view.shape.batches), size(view.shape.rows), size(view.shape.columns)}, owner, {},
      view.with_word([](auto word) { return nb::dtype<decltype(word)>(); }));
  return nb::make_tuple(codes.cast(), to_string(view.format));
}

}  // namespace tcnum::python
