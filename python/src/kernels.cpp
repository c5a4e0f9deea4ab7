// Attention, convolution and the operations between them.
#include "binding.hpp"
#include "tcnum/check.hpp"
#include "tcnum/operations.hpp"
#include "tcnum/report_json.hpp"

namespace tcnum::python {
namespace {

using MaybeView = std::optional<MatrixView>;

void bind_attention(nb::module_& module) {
  nb::class_<AttentionSchedule>(module, "AttentionSchedule")
      .def(nb::init<>())
      .def("changed",
           [](AttentionSchedule schedule, const Settings& changes) {
             for (const auto& [name, value] : changes) set_field(schedule, name, value);
             validate_attention(schedule);
             return schedule;
           })
      .def("fields", [](const AttentionSchedule& self) { return to_dict(attention_fields(self)); });

  // The package keeps the arrays alive.
  nb::class_<AttentionOperands>(module, "AttentionOperands")
      .def(nb::init<MatrixView, MatrixView, MatrixView, MaybeView, bool, Index, std::optional<double>>(),
           nb::arg("q"), nb::arg("k"), nb::arg("v"), nb::arg("mask").none(), nb::arg("causal"),
           nb::arg("query_offset"), nb::arg("scale").none())
      .def("check_shapes", [](const AttentionOperands& self) { attention_shape(self); })
      .def("traits", [](const AttentionOperands& self) {
        return std::map<std::string, bool>{{"causal", self.causal},
                                           {"mask", self.mask.has_value()},
                                           {"nonpositive_scale", self.scale.value_or(1) <= 0}};
      });
  module.def(
      "attention_into",
      [](const MatrixView& o, const std::vector<MatrixView>& lse, const Unit& unit,
         const AttentionOperands& operands, const AttentionSchedule& schedule, const Execution& execution) {
        const AttentionReport made =
            attention_into(writable(o), lse.empty() ? std::nullopt : std::optional(writable(lse[0])), unit,
                           operands, schedule, execution);
        return std::tuple(to_string(made.backend), made.varying_outputs + made.varying_lses, made.note());
      },
      Unlocked());
  module.def("check_attention",
             [](const MatrixView& actual, const Unit& unit, const AttentionOperands& operands,
                const AttentionSchedule& schedule, const Execution& execution) {
               return report_of_check(
                   unlocked([&] { return check_attention(actual, unit, operands, schedule, execution); }));
             });
}

void bind_convolution(nb::module_& module) {
  nb::class_<ConvolutionSchedule>(module, "ConvolutionSchedule")
      .def("__init__",
           [](ConvolutionSchedule* self, const Schedule& product, const Settings& changes) {
             ConvolutionSchedule schedule{.product = product};
             for (const auto& [name, value] : changes) set_field(schedule, name, value);
             new (self) ConvolutionSchedule(schedule);
           })
      .def("with_product",
           [](ConvolutionSchedule schedule, const Schedule& product) {
             schedule.product = product;
             schedule.regions.clear();
             return schedule;
           })
      .def_ro("product", &ConvolutionSchedule::product);

  using Sizes = std::vector<Index>;
  nb::class_<ConvolutionOperands>(module, "ConvolutionOperands")
      .def(
          "__init__",
          [](ConvolutionOperands* self, const MatrixView& x, const MatrixView& w, const MaybeView& bias,
             const Sizes& image, const Sizes& filter, const Sizes& stride, const Sizes& padding,
             const Sizes& dilation, Index groups) {
            new (self) ConvolutionOperands{x,
                                           w,
                                           {Extents(image), Extents(filter), Extents(stride),
                                            Extents(padding), Extents(dilation), groups},
                                           bias};
          },
          nb::arg("x"), nb::arg("w"), nb::arg("bias").none(), nb::arg("image"), nb::arg("filter"),
          nb::arg("stride"), nb::arg("padding"), nb::arg("dilation"), nb::arg("groups"))
      .def("result_sizes", [](const ConvolutionOperands& self) {
        convolution_shape(self);
        return self.geometry.result().values;
      });
  module.def(
      "convolve_into",
      [](const MatrixView& y, const Unit& unit, const ConvolutionOperands& operands,
         const ConvolutionSchedule& schedule, const Execution& execution) {
        return to_string(convolve_into(writable(y), unit, operands, schedule, execution).backend);
      },
      Unlocked());
  module.def("check_convolution",
             [](const MatrixView& actual, const Unit& unit, const ConvolutionOperands& operands,
                const ConvolutionSchedule& schedule, const Execution& execution) {
               return report_of_check(
                   unlocked([&] { return check_convolution(actual, unit, operands, schedule, execution); }));
             });
}

void bind_operations(nb::module_& module) {
  module.def("operations", [] {
    std::vector<std::tuple<std::string_view, std::string_view, std::string_view>> all;
    for (const auto& [name, summary, takes] : operations()) all.emplace_back(name, summary, takes);
    return all;
  });
  nb::class_<OperationOptions>(module, "OperationOptions")
      .def("__init__", [](OperationOptions* self, const Settings& changes) {
        OperationOptions options;
        for (const auto& [name, value] : changes) set_field(options, name, value);
        new (self) OperationOptions(options);
      });
  // x, and then the weight, the bias, the mean and the variance, as far as there are any.
  const auto operands_of = [](const MatrixView& x, std::vector<MaybeView> others) {
    others.resize(4);
    return OperationOperands{x, others[0], others[1], others[2], others[3]};
  };
  module.def("operation_shape", [=](std::string_view name, const MatrixView& x,
                                    const std::vector<MaybeView>& others, const OperationOptions& options) {
    const Shape shape = operation_shape(name, operands_of(x, others), options);
    return std::tuple(shape.batches, shape.rows, shape.columns);
  });
  module.def(
      "apply_operation_into",
      [=](const MatrixView& y, std::string_view name, const MatrixView& x,
          const std::vector<MaybeView>& others, const OperationOptions& options, const Execution& execution) {
        apply_operation_into(writable(y), name, operands_of(x, others), options, execution);
      },
      Unlocked());
}

}  // namespace

void bind_kernels(nb::module_& module) {
  bind_attention(module);
  bind_convolution(module);
  bind_operations(module);
}

}  // namespace tcnum::python
