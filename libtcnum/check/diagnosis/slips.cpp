// The usual slips of a product, each as the sums that it would give.
#include <numeric>

#include "check/bound/loss.hpp"
#include "check/diagnosis/diagnosis.hpp"
#include "check/diagnosis/runs.hpp"
#include "support/text.hpp"

namespace tcnum::detail {
namespace {

using Kind = Cause::Kind;

/// Each element replaced by the one so many rows and columns on, with the ends joined.
Matrix shifted(const MatrixView& view, Index rows, Index columns) {
  Matrix moved(view.format, view.shape);
  for_each_position(view.shape, [&](const Position& at) {
    moved.set_code(at, view.code({at.batch, (at.row + rows + view.shape.rows) % view.shape.rows,
                                  (at.column + columns + view.shape.columns) % view.shape.columns}));
  });
  return moved;
}

/// The same memory read in the other layout. Unset if it has gaps.
std::optional<MatrixView> in_other_layout(MatrixView view) {
  const auto [batches, rows, columns] = view.shape;
  if (rows == columns) return view.transposed();
  const bool is_by_rows = view.strides.column == 1 && view.strides.row == columns;
  if (!is_by_rows && (view.strides.row != 1 || view.strides.column != rows)) return std::nullopt;
  view.strides = is_by_rows ? Strides{view.strides.batch, 1, rows} : Strides{view.strides.batch, columns, 1};
  return view;
}

class SlipSearch {
 public:
  explicit SlipSearch(const ProductWitnesses& witnesses)
      : witnesses_(witnesses),
        design_(witnesses.design),
        problem_(witnesses.bound.problem()),
        suspects_(witnesses) {}

  std::optional<Cause> run() {
    if (suspects_.evident()) return suspects_.evident();
    const std::optional<Cause> truncation = truncating_store();
    // One value can be a truncated one by chance.
    if (truncation && witnesses_.are_telling) return truncation;
    try_addends_and_scales();
    if (design_.unfolding) suspect_convolution(witnesses_, suspects_);
    try_layouts();
    try_transposed_tiles();
    try_stale_tiles();
    try_runs_of_k();
    if (std::optional<Cause> cause = narrow_sums()) return cause;
    const std::optional<Cause> likeliest = suspects_.likeliest();
    return likeliest ? likeliest : truncation ? truncation : narrow_by_size();
  }

 private:
  void consider_design(const auto& change, Cause cause) {
    KernelDesign other = design_;
    change(other);
    suspects_.consider(witnesses_.exact_sums(other), std::move(cause));
  }

  std::optional<Cause> truncating_store() const {
    KernelDesign truncating = design_;
    truncating.schedule.out_rounding = Rounding::rz;
    if (holds(problem_.out, f32) || !witnesses_.are_given_by(truncating, std::ssize(witnesses_.all) / 8))
      return std::nullopt;
    return Cause{Kind::truncating_store, "the store truncates, as with --out-rounding rz"};
  }

  void try_addends_and_scales() {
    const Operands& operands = design_.operands;
    if (witnesses_.submission.activation)
      suspects_.consider(witnesses_.misfits(witnesses_.each_sum(&WrongOutput::exact), false)[0],
                         {Kind::missing_activation, "the activation is missing"});
    if (operands.bias)
      consider_design([](KernelDesign& other) { other.operands.bias.reset(); },
                      {Kind::missing_addend, "the bias is missing"});
    if (operands.c)
      consider_design([](KernelDesign& other) { other.operands.c.reset(); },
                      {Kind::missing_addend, "C is missing"});
    if (design_.schedule.alpha != 1)
      consider_design([](KernelDesign& other) { other.schedule.alpha = 1; },
                      {Kind::missing_scale, "alpha is missing"});
    if (design_.schedule.beta != 1 && operands.c)
      consider_design([](KernelDesign& other) { other.schedule.beta = 1; },
                      {Kind::missing_scale, "beta is missing"});

    const double one = 1;
    const auto without = [&](std::optional<MatrixView>& scales) {
      scales = {&one, f64, scales->shape, {0, 0, 0}};
    };
    for (const auto& [name, member] : {std::pair{"A", &Operands::a_scale}, {"B", &Operands::b_scale}}) {
      if (!(operands.*member)) continue;
      consider_design([&, own = member](KernelDesign& other) { without(other.operands.*own); },
                      {Kind::missing_scale, concat(name, "'s scales are missing")});
      const MatrixView& scales = *(operands.*member);
      for (const auto& [rows, columns] : {std::pair{1, 0}, {-1, 0}, {0, 1}, {0, -1}}) {
        if ((rows != 0 ? scales.shape.rows : scales.shape.columns) == 1) continue;
        const Matrix moved = shifted(scales, rows, columns);
        consider_design(
            [&, own = member](KernelDesign& other) { other.operands.*own = moved; },
            {Kind::scale_index, concat(name, "'s scales are read one ", rows != 0 ? "row" : "column",
                                       rows + columns > 0 ? " too far" : " too early")});
      }
    }
    if (operands.a_scale && operands.b_scale) {
      consider_design(
          [&](KernelDesign& other) {
            without(other.operands.a_scale);
            without(other.operands.b_scale);
          },
          {Kind::missing_scale, "the scales are missing"});
    }
  }

  void try_layouts() {
    for (const auto& [name, images_or_filters, member] :
         {std::tuple{"A", "the filters", &Operands::a}, {"B", "the images", &Operands::b}}) {
      const std::optional<MatrixView> turned = in_other_layout(design_.operands.*member);
      if (!turned || design_.unit.is_sparse()) continue;
      consider_design([&, own = member](KernelDesign& other) { other.operands.*own = *turned; },
                      {Kind::transposed_operand,
                       design_.unfolding
                           ? concat(images_or_filters, " are read in the other of the layouts NCHW and NHWC")
                           : concat(name, " is read transposed")});
    }
    if (design_.operands.a.format == design_.unit.model.a &&
        design_.operands.b.format == design_.unit.model.b)
      return;
    for (const Rounding rounding : {Rounding::rne, Rounding::rna, Rounding::rz})
      consider_design([&](KernelDesign& other) { other.schedule.convert = rounding; },
                      {Kind::conversion, concat("the operands are converted as with --convert ", rounding)});
  }

  /// What an accumulator held when the kernel stored this output.
  double accumulated(const Position& at) const {
    if (at.batch < 0 || at.row < 0 || at.column < 0 || at.row >= problem_.shape.rows ||
        at.column >= problem_.shape.columns)
      return NAN;
    const Epilogue& epilogue = problem_.epilogue;
    return to_double(problem_.out, witnesses_.submission.actual.code(at)) -
           (epilogue.bias ? epilogue.bias->value(at) : 0) -
           (epilogue.c ? epilogue.beta * epilogue.c->value(at) : 0);
  }

  void try_transposed_tiles() {
    const Shape& shape = problem_.shape;
    for (Index side = 4; side < 2 * std::max(shape.rows, shape.columns); side *= 2) {
      if (side > 256 && side < std::max(shape.rows, shape.columns)) continue;
      suspects_.consider(
          witnesses_.sums([&](const WrongOutput& each) {
            const Index shift = each.at.column % side - each.at.row % side;
            const Position other{each.at.batch, each.at.row + shift, each.at.column - shift};
            return other.row < shape.rows && other.column < shape.columns
                       ? witnesses_.bound.terms_of(other).outer.sum
                       : NAN;
          }),
          {Kind::transposed_tile, side >= std::max(shape.rows, shape.columns)
                                      ? "the result is transposed"
                                      : concat("tiles of ", side, " x ", side, " are transposed")});
    }
  }

  void try_stale_tiles() {
    const Shape shape = problem_.shape;
    // The stored values find the place, but their own rounding may hide how well it fits.
    std::tuple<double, std::string, std::function<Position(const Position&)>> best{HUGE_VAL, {}, {}};
    const auto stale = [&](const std::string& where, const auto& previous) {
      const double misfit = witnesses_.misfits(witnesses_.each_sum(
          [&](const WrongOutput& each) { return each.exact + accumulated(previous(each.at)); }))[0];
      if (misfit < std::get<0>(best)) best = {misfit, "the accumulator still holds " + where, previous};
    };
    stale("the previous batch", [](const Position& at) { return Position{at.batch - 1, at.row, at.column}; });
    for (Index height = 8; height <= 256; height *= 2) {
      for (Index width = 8; width <= 256; width *= 2) {
        stale(concat("the tile ", width, " columns before"), [=](const Position& at) {
          return at.column >= width ? Position{at.batch, at.row, at.column - width}
                                    : Position{at.batch, at.row - height,
                                               at.column + round_up(shape.columns, width) - width};
        });
        stale(concat("the tile ", height, " rows above"), [=](const Position& at) {
          return at.row >= height
                     ? Position{at.batch, at.row - height, at.column}
                     : Position{at.batch, at.row + round_up(shape.rows, height) - height, at.column - width};
        });
      }
    }
    suspects_.consider(std::get<0>(best), {Kind::stale_accumulator, std::get<1>(best)});
    suspects_.consider(witnesses_.sums([&](const WrongOutput& each) {
      const Position previous = std::get<2>(best)(each.at);
      return std::isnan(accumulated(previous)) ? NAN
                                               : each.exact + witnesses_.bound.terms_of(previous).product;
    }),
                       {Kind::stale_accumulator, std::get<1>(best)});
  }

  void try_runs_of_k() {
    KernelDesign plain = design_;
    // Padding that is added or skipped would shift k.
    if (plain.unfolding) plain.unfolding->layout = {};
    const BoundDesign bound(plain, witnesses_.submission.execution);
    const FittedRun run = find_run(witnesses_, likely_runs(problem_.k), [&](const WrongOutput& each) {
      SumsByRun sums;
      bound.with_output(each.at, [&](const Problem& own, const Position& at) {
        sums = product_by_run(own, at, each.exact);
      });
      return sums;
    });
    suspects_.consider(run.misfit,
                       {run.is_repeated ? Kind::repeated_k : Kind::missing_k, describe(run, problem_.k)});
  }

  /// A running total, or the sums of splits, in 16 bits.
  std::optional<Cause> narrow_sums() const {
    if (!witnesses_.every(
            [](const WrongOutput& each) { return std::fabs(each.actual - each.exact) < 2 * each.size; }) ||
        suspects_.is_settled())
      return std::nullopt;
    std::vector<Index> sizes;
    for (Index size = 16; size <= 512; size *= 2) sizes.push_back(size);
    for (Index count = 2; count <= 16; ++count) sizes.push_back(round_up(divide_up(problem_.k, count), 64));
    for (const Format& narrow : {bf16, f16}) {
      for (const Index size : sizes) {
        for (const Reduction reduction : {Reduction::in_order, Reduction::in_place, Reduction::serial}) {
          KernelDesign other = design_;
          other.schedule.split_k_size = size;
          other.schedule.split_k_count = other.schedule.split_k_tile = 0;
          other.schedule.partial_format = narrow;
          other.schedule.reduction = reduction;
          if (size < problem_.k && witnesses_.are_given_by(other, std::ssize(witnesses_.all) / 8))
            return Cause{Kind::narrow_sums, concat("partial sums are kept in ", narrow, ", as with ",
                                                   changed_options(design_, other))};
        }
      }
    }
    return std::nullopt;
  }

  std::optional<Cause> narrow_by_size() const {
    const std::vector<double> errors = witnesses_.each_sum(
        [](const WrongOutput& each) { return std::fabs(each.actual - each.value) / each.size; });
    const double mean =
        std::accumulate(errors.begin(), errors.end(), 0.0) / static_cast<double>(errors.size());
    const double most = rounding_loss(bf16).relative * std::sqrt(static_cast<double>(problem_.k) / 64 + 1);
    if (4 * witnesses_.result.wrong < witnesses_.result.checked ||
        !(mean > rounding_loss(f16).relative / 16 && mean < most))
      return std::nullopt;
    return Cause{Kind::narrow_sums,
                 "no slip fits, but the errors have the size of sums or operands that pass through 16 bits"};
  }

  const ProductWitnesses& witnesses_;
  const KernelDesign& design_;
  const Problem& problem_;
  Suspects suspects_;
};

}  // namespace

std::optional<Cause> find_slip(const ProductWitnesses& witnesses) { return SlipSearch(witnesses).run(); }

}  // namespace tcnum::detail
