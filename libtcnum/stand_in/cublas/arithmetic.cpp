#include "stand_in/cublas/arithmetic.hpp"

#include <algorithm>
#include <cstdlib>

#include "plan/fixed_point.hpp"

namespace tcnum::detail::cublas {
namespace {

constexpr int usual_fixed_bits = 55;

/// Empty if it is not set.
std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

Format accumulator_of(Compute compute) {
  using enum Compute;
  switch (compute) {
    case in_16f:
    case in_16f_pedantic: return f16;
    case in_64f:
    case in_64f_pedantic:
    case emulated_fixed_point: return f64;
    case in_32i:
    case in_32i_pedantic: return s32;
    case in_32f:
    case in_32f_pedantic:
    case fast_16f:
    case fast_16bf:
    case fast_tf32:
    case emulated_bf16x9: return f32;
  }
  throw Refusal(Status::invalid_value);
}

bool is_narrow(const Format& format) { return format.bytes() == 1 && !format.is_integer(); }

bool go_together(const Format& sums, const TypeFacts& a, const TypeFacts& b, const TypeFacts& result) {
  const Format &in = a.format, &out = result.format;
  if (a.is_complex != result.is_complex) return false;
  if (is_narrow(in)) {
    return sums == f32 && is_narrow(b.format) && a.bits() == b.bits() && !out.is_integer() &&
           out.bits() >= 8 && out != f64;
  }
  if (a.type != b.type) return false;
  if (in == s8) return sums == s32 ? out == s32 || out == s8 : sums == f32 && out == f32;
  if (sums == f32 && in.bytes() == 2) return out == in || out == f32;
  return sums != s32 && in == sums && out == sums;
}

bool is_pedantic(const Precision& precision) {
  using enum Compute;
  return std::ranges::count(std::array{in_16f_pedantic, in_32f_pedantic, in_64f_pedantic, in_32i_pedantic},
                            precision.compute) > 0 ||
         (precision.math_mode & math::kind_mask) == math::pedantic;
}

/// The variable overrides what the program asked for.
bool wants_emulation(bool is_asked, const char* name, Doubts& doubts) {
  const std::string_view value = variable(name);
  if (is_asked && value == "0")
    doubts.push_back(concat(name, "=0 is taken to override the program's own choice"));
  return value == "1" || (is_asked && value != "0");
}

void doubt_unless_eager(Arithmetic& made) {
  const Strategy given = made.emulation.strategy;
  if (given == Strategy::unset ? variable("CUBLAS_EMULATION_STRATEGY") != "eager" : given != Strategy::eager)
    made.doubts.emplace_back(
        "cuBLAS is taken to emulate, though only the eager strategy makes it do so where that is slower");
  if (made.emulation.special_values != EmulationSettings{}.special_values ||
      !variable("CUBLAS_EMULATION_SPECIAL_VALUES_SUPPORT_MASK").empty())
    made.doubts.emplace_back(
        "cuBLAS's emulation is taken to support infinities and NaNs, whatever their mask says");
}

void choose_for_f32(Arithmetic& made, const Precision& precision) {
  using enum Compute;
  const int kind = precision.math_mode & math::kind_mask;
  Compute compute = precision.compute;
  const bool asks_for_bf16x9 =
      compute == emulated_bf16x9 || (compute == in_32f && (precision.math_mode & math::bf16x9) != 0);
  if (compute == in_32f && kind == math::tensor_op) compute = fast_16f;
  if (compute == in_32f && kind == math::tensor_f32) compute = fast_tf32;

  const std::string_view override = variable("NVIDIA_TF32_OVERRIDE");
  if (!override.empty() && override != "0")
    made.doubts.emplace_back("NVIDIA_TF32_OVERRIDE is taken to have no effect unless it is 0");
  const int capability = stand_in::emulated_gpu().card.capability;
  if (compute == fast_tf32) {
    if (override != "0") made.call.in = tf32;
  } else if (compute == fast_16f || (compute == fast_16bf && capability >= 80)) {
    made.call.in = compute == fast_16f ? f16 : bf16;
    made.doubts.push_back(
        concat("cuBLAS is taken to round f32 operands to ", made.call.in, " wherever it may"));
  } else if (wants_emulation(asks_for_bf16x9, "CUBLAS_EMULATE_SINGLE_PRECISION", made.doubts)) {
    if (capability / 10 == 10) {
      made.request.schedule.set("multiword", "bf16x9");
      doubt_unless_eager(made);
    } else {
      made.doubts.emplace_back(
          "cuBLAS has BF16x9 only for sm_100 and sm_103, so it is taken to multiply in plain f32");
    }
  }
}

void choose_for_f64(Arithmetic& made, const Precision& precision) {
  const bool is_asked =
      precision.compute == Compute::emulated_fixed_point || (precision.math_mode & math::fixed_point) != 0;
  if (!wants_emulation(is_asked, "CUBLAS_EMULATE_DOUBLE_PRECISION", made.doubts) ||
      stand_in::emulated_gpu().card.capability < 80)
    return;
  made.emulates_fp64 = true;
  doubt_unless_eager(made);
  EmulationSettings& settings = made.emulation;
  if (const auto text = variable("CUBLAS_FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT"); !text.empty()) {
    const int bits = parse_integer<int>(text).value_or(0);
    if (bits <= 0)
      fail("CUBLAS_FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT is ", quoted(text), "; give a positive number");
    if (settings.most_bits != 0 && settings.most_bits != bits)
      made.doubts.emplace_back(
          "CUBLAS_FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT is taken to override the program's own count");
    settings.is_fixed = 1;
    settings.most_bits = bits;
  }
  if (settings.most_bits == 0) {
    settings.most_bits = settings.is_fixed != 0 ? usual_fixed_bits : fixed_point::most_dynamic_bits;
    if (settings.is_fixed != 0)
      made.doubts.push_back(
          concat("cuBLAS's fixed mode is taken to keep ", usual_fixed_bits, " mantissa bits by default"));
  }
  made.request.schedule.set("multiword", "cublas-fp64");
  if (settings.is_fixed != 0) made.request.schedule.set("mantissa_bits", concat(settings.most_bits));
}

/// The bits that the digits for so many hold.
Index in_whole_digits(Index bits) { return bits / 8 * 8 + 7; }

}  // namespace

Compute usual_compute(DataType type) {
  const Format& format = facts_of(type).format;
  return format == f16 ? Compute::in_16f : format == f64 ? Compute::in_64f : Compute::in_32f;
}

DataType factor_type(Compute compute, DataType result) {
  using enum DataType;
  const Format sums = accumulator_of(compute);
  if (facts_of(result).is_complex) return sums == f64 ? c64f : c32f;
  return sums == f16 ? r16f : sums == f64 ? r64f : sums == s32 ? r32i : r32f;
}

Arithmetic choose_arithmetic(const Precision& precision, DataType a, DataType b, DataType result) {
  const Format sums = accumulator_of(precision.compute);
  const TypeFacts &first = facts_of(a), &second = facts_of(b), &out = facts_of(result);
  if (!go_together(sums, first, second, out))
    fail(first.name, " times ", second.name, ", with sums in ", sums, " and a result in ", out.name,
         ", is not emulated");

  const stand_in::EmulatedGpu& gpu = stand_in::emulated_gpu();
  Arithmetic made{.request = {.gpu = gpu.name, .profile = gpu.profile, .purpose = Purpose::library},
                  .call = {.in = second.format,
                           .out = out.format,
                           .fast_accumulation = sums == f16,
                           .wide_reduction = (precision.math_mode & math::wide_reduction) != 0,
                           .is_complex = out.is_complex},
                  .emulation = precision.emulation};
  if (a != b) made.call.b = first.format;
  if (is_pedantic(precision)) {
    made.doubts.emplace_back("cuBLAS's pedantic modes were not measured");
    if (first.format.bytes() == 2) {
      made.request = {.baseline = "fma", .a = first.format, .accumulator = sums, .purpose = Purpose::library};
    }
  } else if (first.format == f32) {
    choose_for_f32(made, precision);
  } else if (first.format == f64) {
    choose_for_f64(made, precision);
  }
  return made;
}

bool bends_mantissa_bits(const Arithmetic& arithmetic) {
  const EmulationSettings& settings = arithmetic.emulation;
  return arithmetic.emulates_fp64 && settings.is_fixed == 0 &&
         (settings.bit_offset != 0 || in_whole_digits(settings.most_bits) != fixed_point::most_dynamic_bits);
}

void bend_mantissa_bits(Arithmetic& arithmetic, std::optional<int> needed) {
  if (!needed) return;
  arithmetic.doubts.emplace_back(
      "a limit or an offset of the dynamic mantissa bits is taken to act as cublasLt.h says");
  const Index bits = std::max<Index>(Index{*needed} + arithmetic.emulation.bit_offset, 1);
  if (bits > in_whole_digits(arithmetic.emulation.most_bits)) {
    arithmetic.request.schedule = {};
  } else {
    arithmetic.request.schedule.set("mantissa_bits", concat(bits));
  }
}

}  // namespace tcnum::detail::cublas
