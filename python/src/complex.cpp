// Complex products, whose operands come as their real parts and their imaginary parts.
#include "binding.hpp"
#include "tcnum/complex_check.hpp"
#include "tcnum/multiword.hpp"

namespace tcnum::python {
namespace {

using ComplexParts = std::pair<MatrixView, MatrixView>;
using OperandParts = std::pair<Operands, Operands>;

ComplexOperands joined(const OperandParts& parts) {
  const auto& [real, imag] = parts;
  ComplexOperands operands{{real.a, imag.a}, {real.b, imag.b}};
  if (real.c && imag.c) operands.c = {*real.c, *imag.c};
  return operands;
}

}  // namespace

void bind_complex(nb::module_& module) {
  module.def("complex_call_of", [](const OperandParts& parts) { return call_of(joined(parts)); });
  module.def(
      "complex_settle",
      [](const Resolved<Prediction>& made, const OperandParts& parts) { return settle(made, joined(parts)); },
      Unlocked());
  module.def(
      "complex_mantissa_bits", [](const OperandParts& parts) { return needed_mantissa_bits(joined(parts)); },
      Unlocked());
  module.def("complex_notes",
             [](const Resolved<Prediction>& made, const OperandParts& parts, const MaybeFormat& result) {
               return find_notes(made, joined(parts), result);
             });
  module.def(
      "complex_matmul_into",
      [](const ComplexParts& d, const Resolved<Prediction>& made, const OperandParts& parts) {
        const MutableComplexView to(writable(d.first), writable(d.second));
        return to_string(made.matmul_into(to, joined(parts), made.execution).backend);
      },
      Unlocked());
  module.def("check_complex", [](const ComplexParts& actual, const Resolved<Prediction>& made,
                                 const OperandParts& parts, Index sample) {
    return report_of_check(unlocked([&] {
      return check(ComplexView(actual.first, actual.second), made.unit, joined(parts), made.schedule,
                   {sample, made.schedule.seed}, made.execution);
    }));
  });
  module.def(
      "complex_exact_product",
      [](const Resolved<Prediction>& made, const OperandParts& parts, const Format& out,
         std::string_view baseline) {
        const ComplexMatrix d = exact_product(made.unit, joined(parts), made.schedule, out,
                                              parse<Against>(baseline), made.execution);
        return Matrix(d.pairs());
      },
      Unlocked());
  module.def("complex_exact_values", [](const Resolved<Prediction>& made, const OperandParts& parts,
                                        std::string_view baseline) {
    return parts_of_each(unlocked([&] {
      return exact_values(made.unit, joined(parts), made.schedule, parse<Against>(baseline), made.execution);
    }));
  });
  module.def("complex_errors", [](const ComplexParts& actual, const Resolved<Prediction>& made,
                                  const OperandParts& parts, std::string_view baseline) {
    return report_of_errors(unlocked([&] {
      return measure_errors(ComplexView(actual.first, actual.second), made.unit, joined(parts), made.schedule,
                            parse<Against>(baseline), made.execution);
    }));
  });
}

}  // namespace tcnum::python
