// The executor of PTX. Its records go to Python as tuples, in the order of their fields.
#include "tcnum/ptx.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>

#include "binding.hpp"
#include "tcnum/tensor_map.hpp"

namespace tcnum::python {
namespace {

using Triple = std::array<std::uint32_t, 3>;
using Allocations = std::vector<std::tuple<std::uintptr_t, std::size_t, bool, std::string>>;

ptx::Dim3 to_dim3(const Triple& sizes) { return {sizes[0], sizes[1], sizes[2]}; }

/// A kernel may print any bytes.
nb::object decoded(const std::string& text) {
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "backslashreplace");
}

nb::tuple to_tuple(const ptx::Location& at) { return nb::make_tuple(at.ptx_line, decoded(at.file), at.line); }

nb::tuple to_tuple(const ptx::Card& card) {
  return nb::make_tuple(card.architecture, card.capability, card.multiprocessors,
                        card.threads_per_multiprocessor, card.blocks_per_multiprocessor,
                        card.shared_bytes_per_block, card.shared_bytes_per_multiprocessor);
}

nb::tuple to_tuple(const ptx::Signature& signature) {
  nb::list parameters;
  for (const auto& [name, type, bytes] : signature.parameters)
    parameters.append(nb::make_tuple(name, type, bytes));
  return nb::make_tuple(signature.name, parameters, signature.shared_bytes);
}

nb::tuple to_tuple(const ptx::LaunchReport& report) {
  nb::list remarks;
  for (const auto& [kind, instruction, text, location] : report.remarks)
    remarks.append(nb::make_tuple(to_string(kind), instruction, decoded(text), to_tuple(location)));
  return nb::make_tuple(decoded(report.output), report.instructions, remarks);
}

/// A KernelError is raised as what `make_error` makes of its fields.
nb::tuple launch_kernel(const ptx::Module& self, std::string_view kernel, const Triple& grid,
                        const Triple& block, const std::optional<Triple>& cluster, std::size_t shared_bytes,
                        const std::vector<nb::bytes>& parameters, const Allocations& memory,
                        bool detects_races, const Execution& execution, const nb::callable& make_error) {
  ptx::Launch launch{.grid = to_dim3(grid),
                     .block = to_dim3(block),
                     .shared_bytes = shared_bytes,
                     .detects_races = detects_races,
                     .execution = execution};
  if (cluster) launch.cluster = to_dim3(*cluster);
  for (const auto& [address, bytes, is_writable, name] : memory)
    launch.memory.push_back({reinterpret_cast<const void*>(address), bytes, is_writable, name});
  std::vector<ptx::Argument> arguments;
  for (const nb::bytes& each : parameters) {
    const auto* first = static_cast<const std::byte*>(each.data());
    arguments.emplace_back().bytes.assign(first, first + each.size());
  }
  try {
    return to_tuple(unlocked([&] { return self.launch(kernel, launch, arguments); }));
  } catch (const ptx::KernelError& error) {
    if (PyErr_Occurred() == nullptr) {
      const nb::object raised = make_error(decoded(error.what()), to_string(error.kind),
                                           to_tuple(error.location), decoded(error.output));
      PyErr_SetObject(raised.type().ptr(), raised.ptr());
    }
    throw nb::python_error();
  }
}

/// By its name, or by the driver's number.
template <class E>
E to_enumerator(nb::handle given) {
  std::size_t number = 0;
  if (nb::try_cast(given, number) && number < enum_names(E{}).names.size()) return static_cast<E>(number);
  return parse<E>(nb::str(given).c_str());
}

nb::bytes encode_tiled(nb::handle element, std::uintptr_t address, const std::vector<std::uint64_t>& shape,
                       const std::vector<std::uint64_t>& strides, const std::vector<std::uint32_t>& box,
                       const std::vector<std::uint32_t>& element_strides, nb::handle interleave,
                       nb::handle swizzle, bool fills_with_nan) {
  using Tiled = ptx::TiledTensor;
  const ptx::TensorMap map = ptx::encode_tensor_map(
      {to_enumerator<Tiled::Element>(element), reinterpret_cast<const void*>(address), shape, strides, box,
       element_strides, to_enumerator<Tiled::Interleave>(interleave), to_enumerator<Tiled::Swizzle>(swizzle),
       fills_with_nan});
  return nb::bytes(map.bytes.data(), map.bytes.size());
}

}  // namespace

void bind_ptx(nb::module_& module) {
  module.def("encode_tensor_map", &encode_tiled);
  module.def("describe_location", [](int ptx_line, const std::string& file, int line) {
    return to_string(ptx::Location{ptx_line, file, line});
  });
  module.def("find_card", [](std::string_view gpu) { return to_tuple(ptx::find_card(gpu)); });
  nb::class_<ptx::Module>(module, "PtxModule")
      .def("__init__",
           [](ptx::Module* self, std::string_view text, const std::string& gpu,
              const std::vector<Unit>& units, bool fuses) {
             new (self) ptx::Module(text, {gpu, units, fuses});
           })
      .def("card", [](const ptx::Module& self) { return to_tuple(self.card()); })
      .def("kernels", &ptx::Module::kernels)
      .def("signature",
           [](const ptx::Module& self, std::string_view kernel) {
             return to_tuple(unlocked([&] { return self.signature(kernel); }));
           })
      .def("launch", &launch_kernel, nb::arg("kernel"), nb::arg("grid"), nb::arg("block"),
           nb::arg("cluster").none(), nb::arg("shared_bytes"), nb::arg("parameters"), nb::arg("memory"),
           nb::arg("detects_races"), nb::arg("execution"), nb::arg("make_error"))
      .def(
          "variable",
          [](const ptx::Module& self, std::string_view name) {
            const std::span<std::byte> bytes = self.variable(name);
            return nb::ndarray<nb::numpy, std::uint8_t>(bytes.data(), {bytes.size()});
          },
          nb::rv_policy::reference_internal);
}

}  // namespace tcnum::python
