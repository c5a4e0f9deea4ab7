#include "tcnum/multiword.hpp"

#include "model/schemes.hpp"
#include "plan/bind.hpp"
#include "plan/complex.hpp"
#include "plan/fixed_point.hpp"
#include "plan/multiword.hpp"
#include "support/text.hpp"
#include "tcnum/matmul.hpp"

namespace tcnum {

SchemeFacts facts_of(MultiwordScheme scheme) {
  const std::optional<Format> format = detail::usual_format(scheme);
  switch (scheme) {
    case MultiwordScheme::cutlass_3xtf32: return {format, "CUTLASS's kernels for Ampere"};
    case MultiwordScheme::triton_tf32x3: return {format, "Triton's compiler", true};
    case MultiwordScheme::ootomo_yokota: return {format, "Ootomo and Yokota's WMMAe-TCEC"};
    case MultiwordScheme::bf16x9: return {format, "CUTLASS's kernels for Blackwell"};
    case MultiwordScheme::ozaki1: return {format, "Ootomo, Ozaki and Yokota's ozIMMU", false, true, true};
    case MultiwordScheme::ozaki2:
    case MultiwordScheme::ozaki2_accurate:
      return {format, "Ozaki, Uchino and Imamura's GEMMul8", false, true, true};
    case MultiwordScheme::cublas_fp64: return {format, "cuBLAS's emulation of FP64", true};
    default: return {.takes_words = true};
  }
}

Unit apparent_unit(const Unit& unit, const Schedule& schedule) {
  return detail::unit_as_seen(unit, schedule);
}

std::optional<int> needed_mantissa_bits(const Operands& operands) {
  detail::check_shapes(detail::neutral_unit(), operands);
  return detail::choose_mantissa(operands, {}).bits;
}

std::optional<int> needed_mantissa_bits(const ComplexOperands& operands) {
  detail::check_complex(detail::neutral_unit(), operands, {});
  return detail::choose_mantissa(operands, {}).bits;
}

EnumNames enum_names(Accumulate /*unused*/) {
  return {"place of accumulation", enum_names(MultiwordScheme{}).names.first(3)};
}

Matrix multiword_matmul(const Unit& unit, const Operands& operands, const Multiword& scheme,
                        const Execution& execution) {
  if (operands.a_index || operands.a_scale || operands.b_scale || operands.bias)
    detail::fail(
        "multiword_matmul takes A, B and C alone; for scales or a bias, give matmul a multiword schedule");
  if (scheme.words < 1 || scheme.words > 64) detail::fail("words is ", scheme.words, "; it must be 1 to 64");
  if (const int most = scheme.words * scheme.words; scheme.products < 0 || scheme.products > most)
    detail::fail("products is ", scheme.products, "; with ", scheme.words, " words it must be 0 to ", most);
  const bool is_inside = scheme.accumulate == Accumulate::inside && !unit.model.a.is_integer();
  return matmul(unit, operands,
                {.convert = scheme.rounding,
                 .addend = is_inside ? Addend::chain : Addend::epilogue,
                 .multiword = static_cast<MultiwordScheme>(scheme.accumulate),
                 .words = scheme.words,
                 .word_products = scheme.products},
                execution);
}

}  // namespace tcnum
