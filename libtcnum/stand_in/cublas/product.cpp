// A profile states each call as PyTorch makes it, for a result stored by rows. That is the transpose of
// cuBLAS's, so there A and B change places, and so do M and N.
#include "stand_in/cublas/product.hpp"

#include <algorithm>
#include <cstdlib>

#include "stand_in/cublas/version.hpp"
#include "tcnum/multiword.hpp"

namespace tcnum::detail::cublas {
namespace {

using stand_in::Section;

bool has_terms(const Product& product) { return product.alpha != 0.0 && product.a.columns > 0; }

LibraryCall describe(const Product& product, LibraryCall call) {
  const Stored &a = product.a, &b = product.b, &d = product.d;
  const auto stride_of = [](const Stored& x) { return x.stored_columns() > 1 ? x.leading : 0; };
  call.m = d.columns;
  call.n = d.rows;
  call.k = a.columns;
  call.layout = static_cast<Layout>(2 * int{b.op != Op::none} + int{a.op != Op::none});
  call.bias = product.bias.has_value();
  call.has_c = product.beta != 0.0;
  call.alpha = product.alpha.real();
  call.alpha_imag = product.alpha.imag();
  call.beta = product.beta.real();
  call.beta_imag = product.beta.imag();
  call.batches = d.batches;
  call.a_stride = stride_of(b);
  call.b_stride = stride_of(a);
  call.alignment = std::min({product.alignment, a.alignment(), b.alignment(), d.alignment(),
                             call.has_c ? product.c.alignment() : product.alignment,
                             call.bias ? product.bias->alignment() : product.alignment});
  call.a_scale_layout = product.b_scales.layout;
  call.b_scale_layout = product.a_scales.layout;
  return call;
}

/// What may decide the kernel, but a LibraryCall cannot say.
void doubt_storage(const Product& product, Arithmetic& arithmetic) {
  const Stored &a = product.a, &b = product.b, &d = product.d;
  Doubts& doubts = arithmetic.doubts;
  const auto has_gaps = [](const Stored& x) { return x.columns > 1 && x.leading != x.rows; };
  if (has_gaps(d) || (product.beta != 0.0 && has_gaps(product.c)))
    doubts.emplace_back("gaps between the columns of C are taken not to change cuBLAS's kernel");
  if (d.is_list) doubts.emplace_back("a batch of pointers is taken to get the kernel of a strided batch");
  // PyTorch never transposes a lone row or column, except in FP8, and turns a batch of single rows around.
  const auto is_turned_line = [](const Stored& x) {
    return x.op != Op::none && std::min(x.rows, x.columns) == 1 && facts_of(x.type).bits() > 8;
  };
  if (!arithmetic.emulates_fp64 && (is_turned_line(a) || is_turned_line(b) || (d.batches > 1 && d.rows == 1)))
    doubts.emplace_back(
        "a matrix of one row or column is taken to get one kernel, whichever way it is turned");
}

void doubt_library(Doubts& doubts) {
  const std::string& measured = stand_in::emulated_gpu().profile.provenance().library;
  const std::string own = concat("cuBLAS ", version_text());
  if (!measured.empty() && !measured.starts_with(own))
    doubts.push_back(concat(own, " is taken to act as ", measured, ", which was measured"));
}

/// No order changes a sum of integers, so only these are in doubt.
Doubts doubts_of_integers(const Product& product) {
  Doubts doubts;
  if (product.alpha != 1.0 || (product.beta != 0.0 && product.beta != 1.0) || product.bias ||
      product.d.type != DataType::r32i)
    doubts.emplace_back("how cuBLAS scales and rounds sums of integers was not measured");
  if (product.a.leading % 4 != 0 || product.b.leading % 4 != 0 ||
      std::min(product.a.alignment(), product.b.alignment()) < 4)
    doubts.emplace_back(
        "cuBLAS is taken to accept 8-bit integers whose columns do not start at multiples of 4 bytes");
  return doubts;
}

void account_for(const Resolved<Prediction>& made, const Arithmetic& arithmetic) {
  Doubts doubts = arithmetic.doubts;
  if (made.basis == Basis::assumed) doubts.push_back(made.note);
  for (const std::string& doubt : doubts) stand_in::assume(doubt);
  for (const Note& note : notes_on(made.row)) stand_in::assume(to_string(note));
  if (made.schedule.drop_last > 0)
    stand_in::assume("cuBLAS leaves out the last products of a call by mistake");
  stand_in::count(Section::order, to_string(doubts.empty() ? made.basis : Basis::assumed));
  if (!arithmetic.emulates_fp64) return;
  if (std::int32_t* const place = arithmetic.emulation.reported_bits) {
    check_reach("the count of mantissa bits", place, sizeof *place);
    *place = made.mantissa_bits > 0 ? made.mantissa_bits : -1;
  }
  stand_in::count(Section::mantissa_bits, made.schedule.multiword ? concat(made.mantissa_bits) : "FP64");
}

Resolved<Prediction> predict(Arithmetic& arithmetic, const auto& operands) {
  if (bends_mantissa_bits(arithmetic)) bend_mantissa_bits(arithmetic, needed_mantissa_bits(operands));
  Resolved<Prediction> made = settle(resolve(arithmetic.request, {}, arithmetic.call), operands);
  account_for(made, arithmetic);
  return made;
}

void multiply_real(const Product& product, Arithmetic& arithmetic, Operands operands,
                   const MutableMatrixView& d) {
  std::optional<Transposes> bias;
  if (product.bias) operands.bias = bias.emplace(*product.bias).real();
  if (product.b_scales.values) operands.a_scale = product.b_scales.values->view();
  if (product.a_scales.values) operands.b_scale = product.a_scales.values->view().transposed();
  Resolved<Prediction> made = predict(arithmetic, operands);
  if (!product.finish.needs_wide_values()) {
    made.matmul_into(d, operands, made.execution);
    return product.finish.apply(d, d);
  }
  made.schedule.out = f32;
  made.schedule.out_overflow = Overflow::ieee;
  product.finish.apply(made.matmul(operands, made.execution), d);
}

}  // namespace

void Product::validate() const {
  for (const Stored* each : {&a, &b, &c, &d}) each->validate();
  require(a.rows == d.rows && b.columns == d.columns && a.columns == b.rows && c.rows == d.rows &&
          c.columns == d.columns && a.batches == d.batches && b.batches == d.batches &&
          c.batches == d.batches);
}

void Product::check_reach() const {
  if (d.is_empty()) return;
  if (has_terms(*this)) {
    a.check_reach("A");
    b.check_reach("B");
  }
  if (beta != 0.0) c.check_reach("C");
  d.check_reach(c.data == d.data ? "C" : "D");
  if (bias) bias->check_reach("the bias");
}

void doubt_workspace(std::size_t bytes, std::size_t measured, Doubts& doubts) {
  if (bytes != measured)
    doubts.push_back(concat("a workspace of ", bytes, " bytes is taken to give the kernels of one of ",
                            measured >> 20, " MiB"));
}

void doubt_settings(const Handle& handle, Arithmetic& arithmetic) {
  Doubts& doubts = arithmetic.doubts;
  if (!handle.workspace) {
    if (std::getenv("CUBLAS_WORKSPACE_CONFIG") != nullptr)
      doubts.emplace_back("CUBLAS_WORKSPACE_CONFIG is set, which is taken not to change a kernel");
  } else if (arithmetic.emulates_fp64) {
    doubts.emplace_back("the program's own workspace is taken to be large enough for cuBLAS's emulation");
  } else {
    doubt_workspace(*handle.workspace, usual_workspace, doubts);
  }
  if (handle.allows_atomics != 0)
    doubts.emplace_back("cuBLAS is allowed atomic additions, and is taken to make none");
  if (handle.multiprocessors != 0)
    doubts.emplace_back("a target count of SMs is taken not to change a kernel");
}

void multiply(Product product, Arithmetic arithmetic) {
  if (product.d.is_empty()) return;
  if (!has_terms(product)) {
    product.a.columns = product.b.rows = 0;
    product.alpha = 1;
    product.a_scales.values = product.b_scales.values = std::nullopt;
    arithmetic.doubts.emplace_back("with an alpha or a K of 0, cuBLAS is taken to add beta C to +0");
  }
  doubt_storage(product, arithmetic);
  doubt_library(arithmetic.doubts);
  if (product.a.type == DataType::r8i) arithmetic.doubts = doubts_of_integers(product);
  arithmetic.call = describe(product, arithmetic.call);

  const Transposes a(product.b), b(product.a), d(product.d);
  std::optional<Transposes> c;
  if (arithmetic.call.has_c) c.emplace(product.c);
  if (arithmetic.call.is_complex) {
    ComplexOperands operands{a.complex(), b.complex()};
    if (c) operands.c = c->complex();
    const Resolved<Prediction> made = predict(arithmetic, operands);
    made.matmul_into(d.complex(), operands, made.execution);
  } else {
    Operands operands{a.real(), b.real()};
    if (c) operands.c = c->real();
    multiply_real(product, arithmetic, operands, d.real());
  }
  d.scatter();
}

void assume_steps_of(std::string_view symbol) {
  stand_in::assume(concat(routine_of(symbol), " was not measured, so its steps are tcnum's own"));
  stand_in::count(Section::order, to_string(Basis::assumed));
}

}  // namespace tcnum::detail::cublas
