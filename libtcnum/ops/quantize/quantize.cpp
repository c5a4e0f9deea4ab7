#include "tcnum/quantize.hpp"

#include "format/arithmetic.hpp"
#include "format/elements.hpp"
#include "ops/quantize/scales.hpp"
#include "support/integers.hpp"
#include "support/text.hpp"

namespace tcnum {
namespace detail {
namespace {

constexpr std::pair<std::string_view, Quantization> quantization_names[] = {
    {"mxfp8", mxfp8_e4m3}, {"mxfp8_e4m3", mxfp8_e4m3}, {"mxfp8_e5m2", mxfp8_e5m2},
    {"mxfp6", mxfp6_e2m3}, {"mxfp6_e2m3", mxfp6_e2m3}, {"mxfp6_e3m2", mxfp6_e3m2},
    {"mxfp4", mxfp4},      {"mxint8", mxint8},         {"nvfp4", nvfp4}};

struct Magnitude {
  Number largest{};  ///< Of the finite values.
  bool all_finite = true;
};

Magnitude magnitude_of(const MatrixView& values) {
  Magnitude found;
  for_each_element(values.shape, [&](const Position& at) {
    const Number x = unpack(values.format, values.code(at));
    found.all_finite &= x.is_finite();
    if (x.is_finite() && exceeds(x, found.largest)) found.largest = finite(false, x.significand, x.exponent);
  });
  return found;
}

void check_quantization(const Quantization& how) {
  validate(how.element);
  validate(how.scaling.format);
  const Format& element = how.element;
  if (element.encoding == Encoding::power_of_two || !element.is_signed || element.bits() > 16)
    fail("the elements are ", element, "; they must be signed numbers of at most 16 bits");
  const Format& scale = how.scaling.format;
  if (!scale.has_nan() || scale.fraction_bits > 10)
    fail("the scales are ", scale, "; they must be floating point with a NaN and at most 10 fraction bits");
  if (how.scaling.block < 1) fail("the block is ", how.scaling.block, "; it must be positive");
  const Number given = number_of(how.tensor_scale.value_or(1));
  const Number rounded = unpack(f32, pack(f32, given));
  if (!rounded.is_finite() || rounded.is_zero() || rounded.negative)
    fail("the tensor scale is ", how.tensor_scale.value_or(1),
         "; it must be positive and within f32's range");
}

/// A view in which k runs along the rows.
template <class View>
View along_k(const View& view, Side side) {
  return side == Side::a ? view : view.transposed();
}

Shape scales_shape(Shape shape, Side side, int block) {
  Index& k = side == Side::a ? shape.columns : shape.rows;
  k = divide_up(k, block);
  return shape;
}

}  // namespace
}  // namespace detail

EnumNames enum_names(Side /*unused*/) {
  static constexpr std::string_view names[] = {"a", "b"};
  return {"side", names};
}

EnumNames enum_names(ScaleRule /*unused*/) {
  static constexpr std::string_view names[] = {"standard", "no_clipping", "even",    "floor",
                                               "ceil",     "rceil",       "torchao", "transformer_engine"};
  return {"rule for scales", names};
}

Quantization parse_quantization(std::string_view name) {
  std::vector<std::string_view> names;
  for (const auto& [each, how] : detail::quantization_names) names.push_back(each);
  return detail::quantization_names[EnumNames{"quantization", names}.find(name)].second;
}

Quantized quantize(const MatrixView& values, Side side, const Quantization& how) {
  using namespace detail;
  check_quantization(how);
  validate(values.format);
  const int block = how.scaling.block;
  Quantized result{side, Matrix(how.element, values.shape),
                   Matrix(how.scaling.format, scales_shape(values.shape, side, block)), block};
  if (values.data == nullptr && values.shape.size() > 0)
    fail("the matrix is ", values.shape, " but has no data");
  const ScaleChooser chooser(how, how.tensor_scale ? Number{} : magnitude_of(values).largest);
  result.tensor_scale = to_double(chooser.tensor_scale());

  const MatrixView source = along_k(values, side);
  const MutableMatrixView codes = along_k(result.codes.mutable_view(), side);
  const MutableMatrixView scales = along_k(result.scales.mutable_view(), side);
  const Number largest_element = largest_of(how.element);
  Conversion conversion = how.conversion();
  conversion.seed = mix(how.seed, static_cast<Code>(side));
  validate(conversion);
  for_each_element(scales.shape, [&](const Position& at) {
    const Index first = at.column * block;
    const Index end = std::min(first + block, source.shape.columns);
    const Magnitude magnitude = magnitude_of(source.slice({at.batch, at.row, first}, {1, 1, end - first}));
    if (!magnitude.all_finite) return scales.set_code(at, default_nan(scales.format));
    const ScaleChooser::Block chosen = chooser.choose(magnitude.largest);
    scales.set_code(at, chosen.scale);
    for (Position element{at.batch, at.row, first}; element.column < end; ++element.column) {
      Number scaled = chosen.scaled(unpack(source.format, source.code(element)));
      if (exceeds(scaled, largest_element)) {
        scaled = finite(scaled.negative, largest_element.significand, largest_element.exponent);
        ++result.clipped;
      }
      codes.set_code(element, pack(how.element, scaled, conversion_at(conversion, element)));
    }
  });
  return result;
}

Matrix dequantize(const Quantized& quantized, const Format& to) {
  using namespace detail;
  const Shape& shape = quantized.codes.shape();
  if (quantized.block < 1) fail("the block is ", quantized.block, "; it must be positive");
  if (const Shape wanted = scales_shape(shape, quantized.side, quantized.block);
      quantized.scales.shape() != wanted)
    fail("the scales are ", quantized.scales.shape(), "; for codes of ", shape, " they must be ", wanted);
  if (quantized.codes.format().bits() + quantized.scales.format().bits() > 64)
    fail("codes in ", quantized.codes.format(), " with scales in ", quantized.scales.format(),
         " are too wide; they may have 64 bits between them");

  Matrix result(to, shape);
  const MatrixView codes = along_k(quantized.codes.view(), quantized.side);
  const MatrixView scales = along_k(quantized.scales.view(), quantized.side);
  const MutableMatrixView values = along_k(result.mutable_view(), quantized.side);
  const Number tensor_scale = number_of(quantized.tensor_scale);
  for_each_element(codes.shape, [&](const Position& at) {
    const Number scale = unpack(scales.format, scales.code({at.batch, at.row, at.column / quantized.block}));
    values.set_code(at,
                    pack(to, multiply(multiply(unpack(codes.format, codes.code(at)), scale), tensor_scale)));
  });
  return result;
}

Operands scaled_operands(const Quantized& a, const Quantized& b) {
  if (a.side != Side::a || b.side != Side::b) {
    detail::fail("the operands were quantized as sides ", a.side, " and ", b.side,
                 "; their blocks run along k only as a and b");
  }
  return {.a = a.codes, .b = b.codes, .a_scale = a.scales, .b_scale = b.scales};
}

std::string to_string(const Quantized& quantized) {
  return detail::concat(quantized.side, ": ", quantized.codes.shape(), " ", quantized.codes.format(),
                        ", one ", quantized.scales.format(), " for every ", quantized.block,
                        " k, tensor scale ", quantized.tensor_scale, ", ", quantized.clipped, " clipped");
}

}  // namespace tcnum
