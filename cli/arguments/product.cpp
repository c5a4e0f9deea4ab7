#include "arguments/product.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "arguments/broadcasting.hpp"
#include "output/overwrite.hpp"
#include "tcnum/matmul.hpp"
#include "tcnum/matrix_file.hpp"
#include "tcnum/quantize.hpp"
#include "tcnum/request.hpp"

namespace tcnum::cli {
namespace {

/// The formats that the operands are meant for, as far as they are known.
struct Targets {
  std::optional<Format> a;
  std::optional<Format> b;
  std::optional<Format> accumulator;
  std::optional<Format> out;
  std::optional<Format> block_scale = {};
  Conversion conversion = {};

  /// That of the kernel's own arithmetic.
  Format registers() const {
    return accumulator && !accumulator->is_integer() && !holds(f32, *accumulator) ? f64 : f32;
  }

  /// Bytes of another size than `usual`'s are taken for the result's format, or else the operands'.
  std::optional<Format> for_file(const MatrixFile& file, const std::optional<Format>& usual) const {
    if (file.format() || file.element_bytes() == 0) return usual;
    for (const std::optional<Format>& format : {usual, out, a}) {
      if (format && format->bytes() == file.element_bytes()) return format;
    }
    return std::nullopt;
  }
};

/// Codes in text select no block-scaled unit, and would pass for tiny floats.
Matrix read_scales(const char* name, const MatrixFile& file, const Format& format) {
  if (file.element_bytes() == 0 && !file.format() && format.bytes() > 1) {
    try {
      file.read();
    } catch (const Error&) {
      throw Error(fmt::format("{} are codes, so they need a format: add @ue8m0, @ue4m3 or @f32", name));
    }
  }
  return read_operand(name, file, format);
}

Matrix read_indices(const MatrixFile& file) {
  MatrixFile::Contents contents = file.read(s32);
  if (contents.rounded > 0) throw Error("--a-index must hold whole numbers");
  return std::move(contents.matrix);
}

void transpose(Matrix& matrix) { matrix = Matrix(matrix.view().transposed()); }

/// A vector was read as a row. This turns it where only a column fits.
void turn_to_fit(std::optional<Matrix>& matrix, const std::optional<MatrixFile>& file, Index rows,
                 Index columns) {
  if (file && file->dimensions() == 1 && file->shape().columns == rows && rows != columns) transpose(*matrix);
}

}  // namespace

struct OperandArguments::Files {
  explicit Files(const OperandArguments& given)
      : layout(given),
        a(open_matrix(given.a_, "a")),
        b(open_matrix(given.b_, "b")),
        c(open_if_given(given.c_, "c")),
        a_index(open_if_given(given.a_index_, "a_index")),
        a_scale(open_if_given(given.a_scale_, "a_scale")),
        b_scale(open_if_given(given.b_scale_, "b_scale")),
        bias(open_if_given(given.bias_, "bias")),
        actual(open_if_given(given.actual_, "d")) {
    if (layout.swizzled_scales_ && !(a_scale && b_scale))
      throw Error("--swizzled-scales needs --a-scale and --b-scale");
  }

  /// As in NumPy, a vector on the right is a column; but "[1; 2]" times "[3 4]" is an outer product.
  bool b_is_column() const {
    return b.dimensions() == 1 && (a.shape().columns != 1 || a_index || layout.transpose_a_);
  }
  bool turns_b() const { return layout.transpose_b_ || b_is_column(); }
  Index m() const { return layout.transpose_a_ ? a.shape().columns : a.shape().rows; }
  Index k() const { return turns_b() ? b.shape().columns : b.shape().rows; }

  /// As far as the files show it.
  LibraryCall call() const {
    LibraryCall made{m(), turns_b() ? b.shape().rows : b.shape().columns, k()};
    made.layout = static_cast<Layout>(2 * int{layout.transpose_a_} + int{layout.transpose_b_});
    made.bias = bias.has_value();
    made.has_c = c.has_value();
    made.batches = std::max(a.shape().batches, b.shape().batches);
    return made;
  }

  /// Scales are stored as their operand is, unless they are already one for each of its lines.
  bool turns_a_scale() const {
    return layout.transpose_a_ && a_scale->dimensions() > 1 &&
           (a_scale->shape().columns != 1 || a_scale->shape().rows != m());
  }

  /// cuBLAS has one length of block for each format of scales.
  Index swizzled_blocks() const {
    const std::optional<Format> format = a_scale->format();
    if (format != ue8m0 && format != ue4m3 && format != e4m3)
      throw Error("swizzled scales need their format: add @ue8m0 or @ue4m3");
    const Index block = format == ue8m0 ? 32 : 16;
    return (k() + block - 1) / block;
  }

  void arrange_scales(LoadedOperands& loaded) const {
    const Index n = loaded.b.shape().columns;
    if (layout.swizzled_scales_) {
      loaded.a_scale = unswizzle_scales(*loaded.a_scale, m(), swizzled_blocks());
      loaded.b_scale = unswizzle_scales(*loaded.b_scale, n, swizzled_blocks());
      return transpose(*loaded.b_scale);
    }
    if (a_scale && turns_a_scale()) transpose(*loaded.a_scale);
    // A vector of a kernel's scales has one for each row of A.
    turn_to_fit(loaded.a_scale, a_scale, m(), 1);
    if (b_scale && turns_b() && (b_scale->shape().rows != 1 || b_scale->shape().columns != n) &&
        (layout.transpose_b_ || b_scale->dimensions() == 1))
      transpose(*loaded.b_scale);
  }

  OperandTraits traits() const {
    OperandTraits traits{a.format(), b.format(), k(), a_index.has_value()};
    if (a_scale) {
      traits.scale = !a_scale->format() && a_scale->element_bytes() == 1 ? u8 : a_scale->format();
      traits.scale_columns = layout.swizzled_scales_ ? swizzled_blocks()
                             : turns_a_scale()       ? a_scale->shape().rows
                                                     : a_scale->shape().columns;
    }
    for (const auto* scales : {&a_scale, &b_scale})
      traits.has_several_scales |= *scales && (*scales)->shape().size() > 1;
    traits.is_text = a.element_bytes() == 0 || b.element_bytes() == 0;
    return traits;
  }

  void broadcast(LoadedOperands& loaded) const {
    std::vector<Batch> all{{"A", a, loaded.a}, {"B", b, loaded.b}};
    for (const auto& [name, file, matrix] : {std::tuple{"C", &c, &loaded.c},
                                             {"--a-index", &a_index, &loaded.a_index},
                                             {"--a-scale", &a_scale, &loaded.a_scale},
                                             {"--b-scale", &b_scale, &loaded.b_scale},
                                             {"--bias", &bias, &loaded.bias}}) {
      if (file->has_value()) all.push_back({name, **file, **matrix});
    }
    loaded.batch = broadcast_batches(all);
    // One axis may stand for all of them, as a program without such arrays would save it.
    if (actual && batch_of(*actual).size() > 1 && loaded.batch.size() > 1 &&
        batch_of(*actual) != loaded.batch)
      throw Error(fmt::format("--actual is {}, but the operands' batches are {}",
                              to_string(actual->extents()), to_string(Extents(loaded.batch))));
  }

  LoadedOperands read(const Targets& targets) const {
    LoadedOperands loaded{read_operand("A", a, targets.a, targets.conversion),
                          read_operand("B", b, targets.b, targets.conversion)};
    const Format scale = targets.block_scale.value_or(targets.registers());
    const bool integers = targets.accumulator && targets.accumulator->is_integer();
    if (c) loaded.c = read_operand("C", *c, targets.for_file(*c, targets.accumulator));
    if (a_index) loaded.a_index = read_indices(*a_index);
    if (a_scale) loaded.a_scale = read_scales("A's scales", *a_scale, scale);
    if (b_scale) loaded.b_scale = read_scales("B's scales", *b_scale, scale);
    if (bias)
      loaded.bias =
          read_operand("the bias", *bias, targets.for_file(*bias, integers ? f64 : targets.registers()));
    // A result that was printed with too few digits is no operand that changed.
    if (actual) loaded.actual = actual->read(targets.for_file(*actual, targets.out)).matrix;
    broadcast(loaded);

    if (layout.transpose_a_) transpose(loaded.a);
    if (layout.transpose_a_ && a_index) transpose(*loaded.a_index);
    if (turns_b()) transpose(loaded.b);
    const Index n = loaded.b.shape().columns;
    turn_to_fit(loaded.c, c, m(), n);
    turn_to_fit(loaded.bias, bias, m(), n);
    turn_to_fit(loaded.actual, actual, m(), n);
    arrange_scales(loaded);
    return loaded;
  }

  const OperandArguments& layout;
  MatrixFile a;
  MatrixFile b;
  std::optional<MatrixFile> c;
  std::optional<MatrixFile> a_index;
  std::optional<MatrixFile> a_scale;
  std::optional<MatrixFile> b_scale;
  std::optional<MatrixFile> bias;
  std::optional<MatrixFile> actual;
};

Operands LoadedOperands::operands() const { return {a, b, c, a_index, a_scale, b_scale, bias}; }

const Schedule& Product::schedule() const {
  if (!resolved.regions.empty())
    throw Error(
        "this call's order depends on the output's tile; `tcnum predict` gives each region's schedule");
  return resolved.schedule;
}

Extents LoadedOperands::extents(const Shape& shape) const {
  Extents sizes(batch);
  if (sizes.product() != shape.batches) sizes = {shape.batches};
  sizes.values.insert(sizes.values.end(), {shape.rows, shape.columns});
  return sizes;
}

void OperandArguments::declare(Arguments& arguments) {
  arguments.positional("A", "M x K: x.npy, x.npz:name, x.safetensors:name, text, or \"[1 2; 3 4]\"", a_);
  arguments.positional("B", "K x N; more dimensions make a batch, and broadcast", b_);
  arguments.positional("C", "M x N, added to the product", c_, Need::optional);
  arguments.group("More operands");
  arguments.option("--a-index", "X", "For a sparse unit: A is the stored half, and X its columns", a_index_);
  arguments.option("--a-scale", "X",
                   "A's block scales (ue8m0 or ue4m3), or the kernel's (floats, or a number)", a_scale_);
  arguments.option("--b-scale", "X", "B's scales", b_scale_);
  arguments.option("--bias", "X", "Added in the epilogue", bias_);
  arguments.flag("--transpose-a", "A is stored K x M, and its scales and indices likewise", transpose_a_);
  arguments.flag("--transpose-b", "B is stored N x K, as a layer's weights are, and its scales likewise",
                 transpose_b_);
  arguments.flag("--swizzled-scales", "The block scales are in cuBLAS's tiles of 128 x 4", swizzled_scales_);
  arguments.group();
}

void OperandArguments::declare_actual(Arguments& arguments, Need need) {
  arguments.option("--actual", "D", "The result that the kernel gave", actual_, need);
}

Product OperandArguments::load(const Request& request) const {
  const Files files(*this);
  const Resolved<Prediction> resolved = resolve(request, files.traits(), files.call());
  if (files.actual) require_seed(resolved);
  const Schedule& schedule = resolved.schedule;
  const Format& accumulator = resolved.accumulator;
  const Model& model = resolved.unit.model;
  note_basis("the order", resolved.basis);
  print_notes(resolved.notes);
  Product product{
      files.read({resolved.a,
                  resolved.b,
                  accumulator,
                  resolved.out,
                  model.scaling ? std::optional(model.scaling->format) : std::nullopt,
                  {schedule.convert.value_or(Rounding::rne), schedule.convert_overflow, schedule.seed}}),
      resolved};
  result_shape(resolved.unit, product.operands());

  note_conversion("A", product.a, resolved.a, schedule);
  note_conversion("B", product.b, resolved.b, schedule);
  const bool c_is_accumulated =
      schedule.addend == Addend::chain || (schedule.addend == Addend::automatic && holds(accumulator, f32));
  if (product.c && (c_is_accumulated || schedule == Schedule{}))
    note_conversion("C", *product.c, accumulator);
  if (model.scaling && product.a_scale)
    note_conversion("A's scales", *product.a_scale, model.scaling->format);
  if (model.scaling && product.b_scale)
    note_conversion("B's scales", *product.b_scale, model.scaling->format);
  product.resolved = settle(resolved, product.operands());
  if (product.actual) product.resolved = in_one_order(product.resolved);
  if (product.resolved.schedule.multiword && product.resolved.mantissa_bits > 0 &&
      schedule.mantissa_bits == 0)
    note("cublas-fp64 chose " + std::to_string(product.resolved.mantissa_bits) + " mantissa bits");
  product.notes = find_notes(product.resolved, product.operands(),
                             product.actual ? std::optional(product.actual->format()) : std::nullopt);
  print_notes(product.notes);
  return product;
}

void OperandArguments::restore_decimals(Product& product) const {
  const Conversion how{product.resolved.schedule.convert.value_or(Rounding::rne),
                       product.resolved.schedule.convert_overflow};
  const auto restore = [&](const MatrixFile& file, Matrix& rounded, bool transposed) {
    if (file.element_bytes() != 0 || file.format() || how.rounding == Rounding::stochastic) return;
    Matrix typed = file.read(f64).matrix;
    if (transposed) transpose(typed);
    Matrix restored = convert(rounded, f64);
    for (Index n = 0; n < typed.shape().size(); ++n) {
      // A hexadecimal code of a narrower format reads as a subnormal of f64.
      const Code code = typed.code(typed.shape().position(n));
      const Position at = rounded.shape().position(n);
      if (code >> f64.fraction_bits == 0) continue;
      if (convert(f64, code, rounded.format(), how) == rounded.code(at)) restored.set_code(at, code);
    }
    if (convert(restored, rounded.format(), how) == rounded) rounded = std::move(restored);
  };
  restore(MatrixFile(a_, "a"), product.a, transpose_a_);
  restore(MatrixFile(b_, "b"), product.b, transpose_b_);
}

LoadedOperands OperandArguments::load_without_unit(const Request& request) const {
  const Schedule schedule = choose_schedule(request);
  const Format accumulator = request.accumulator.value_or(request.a == f64                       ? f64
                                                          : request.a && request.a->is_integer() ? s32
                                                                                                 : f32);
  return Files(*this).read(
      {request.a, request.b ? request.b : request.a, accumulator, schedule.out.value_or(accumulator)});
}

void OperandArguments::protect_inputs(const std::string& output, const GivenRequest& request) const {
  refuse_to_overwrite(output, {a_, b_, a_index_, a_scale_, b_scale_, bias_, actual_});
  refuse_to_overwrite(output, request.files);
}

std::vector<std::string> OperandArguments::inputs(const GivenRequest& request) const {
  std::vector<std::string> all = request.files;
  all.insert(all.end(), {a_, b_, c_, a_index_, a_scale_, b_scale_, bias_, actual_});
  return all;
}

}  // namespace tcnum::cli
