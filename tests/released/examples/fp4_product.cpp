// Multiplies two float matrices in MXFP4 and in NVFP4 as a B200 does, and compares each with the exact
// product.
#include <cmath>
#include <cstdio>
#include <vector>

#include "tcnum/quantize.hpp"
#include "tcnum/tcnum.hpp"

namespace {

/// The Frobenius norm of the error, over that of the exact result.
double relative_error(const tcnum::Matrix& computed, const tcnum::Matrix& exact) {
  double error = 0;
  double norm = 0;
  for_each_position(exact.shape(), [&](const tcnum::Position& at) {
    error = std::hypot(error, computed.value(at) - exact.value(at));
    norm = std::hypot(norm, exact.value(at));
  });
  return error / norm;
}

}  // namespace

int main() {
  constexpr tcnum::Index m = 16, n = 16, k = 256;
  std::vector<float> a_values, b_values;
  for (int i = 0; i < m * k; ++i) a_values.push_back(static_cast<float>(std::sin(i * i) * std::cos(i)));
  for (int i = 0; i < k * n; ++i) b_values.push_back(static_cast<float>(std::cos(i * i) * std::sin(i)));
  const auto a = tcnum::view(a_values.data(), m, k);
  const auto b = tcnum::view(b_values.data(), k, n);
  const tcnum::Matrix exact = tcnum::matmul(tcnum::correctly_rounded(tcnum::f32, k, tcnum::f64), {a, b});

  for (const char* name : {"MXFP4", "NVFP4"}) {
    const tcnum::Quantization how = tcnum::parse_quantization(name);
    const tcnum::Quantized qa = tcnum::quantize(a, tcnum::Side::a, how);
    const tcnum::Quantized qb = tcnum::quantize(b, tcnum::Side::b, how);
    const tcnum::Instruction& unit = tcnum::find_instruction(
        "B200", {.a = how.element, .scale = how.scaling.format, .scale_block = how.scaling.block});

    // The instruction applies the block scales, and the epilogue the tensor scales.
    const tcnum::Matrix d =
        tcnum::matmul(unit, tcnum::scaled_operands(qa, qb), {.alpha = qa.tensor_scale * qb.tensor_scale});
    std::printf("%s: relative error %.3f with %s\n", name, relative_error(d, exact), unit.name.c_str());
  }
}
