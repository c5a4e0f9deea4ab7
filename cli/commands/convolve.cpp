// tcnum convolve and check-convolution.
#include "output/array_result.hpp"

namespace tcnum::cli {
namespace {

class ConvolutionCommand : public Command {
 protected:
  void declare(Arguments& arguments) override {
    arguments.positional("X", "[images x] channels x sizes, in 1 to 3 dimensions", x_);
    arguments.positional("W", "Filters x the channels of a group x sizes", w_);
    arguments.group("Call");
    arguments.option("--bias", "X", "A value for each filter", bias_);
    arguments.option("--stride", "N,...", "One number, or one for each dimension (1)", geometry_.stride);
    arguments.option("--padding", "N,...", "Zeros on both sides (0)", geometry_.padding);
    arguments.option("--dilation", "N,...", "From one tap to the next (1)", geometry_.dilation);
    arguments.option("--groups", "N", "Of channels and of filters (1)", geometry_.groups);
    declare_profile(arguments, request_, "--channels-last");
    declare_unit(arguments, request_);
    arguments.group("Order of k");
    declare_fields<ConvolutionSchedule>(arguments, setter_of(request_));
    declare_schedule(arguments, request_);
    declare_execution(arguments, request_);
  }

  void load() {
    const MatrixFile x = open_matrix(x_, "x");
    const MatrixFile w = open_matrix(w_, "w");
    const std::optional<MatrixFile> bias = open_if_given(bias_, "bias");
    operands_ = convolution_operands(outline_of(x), x.extents(), outline_of(w), w.extents(), geometry_);
    ConvolutionCall call = call_of(operands_);
    call.bias = bias.has_value();
    made_ = resolve(
        request_,
        {.a = w.format(), .b = x.format(), .is_text = x.element_bytes() == 0 || w.element_bytes() == 0},
        call);
    images_ = read_operand("X", x, made_.b);
    filters_ = read_operand("W", w, made_.a);
    operands_ = convolution_operands(images_, x.extents(), filters_, w.extents(), geometry_);
    if (bias)
      operands_.bias = biases_ =
          read_operand("the bias", *bias, bias->element_bytes() == made_.b.bytes() ? images_.format() : f32);
    note_conversion("X", images_, made_.b, made_.schedule.product);
    note_conversion("W", filters_, made_.a, made_.schedule.product);
    note_basis("the order", made_.basis);
    made_.notes = find_notes(made_, operands_);
    print_notes(made_.notes);

    sizes_ = operands_.geometry.result();
    sizes_.values.insert(sizes_.values.begin(), operands_.w.shape.batches);
    if (x.extents().values.size() == w.extents().values.size())
      sizes_.values.insert(sizes_.values.begin(), operands_.x.shape.batches);
  }

  std::vector<std::string> inputs() const {
    std::vector<std::string> all = request_.files;
    all.insert(all.end(), {x_, w_, bias_});
    return all;
  }

  std::string x_, w_, bias_;
  ConvolutionOperands operands_;
  Resolved<ConvolutionPrediction> made_;
  Extents sizes_;

 private:
  ConvolutionGeometry geometry_;
  Matrix images_, filters_, biases_;
};

class Convolve final : public ConvolutionCommand {
  void declare(Arguments& arguments) override {
    output_.declare(arguments);
    ConvolutionCommand::declare(arguments);
  }

  Status run() override {
    load();
    Matrix y(made_.out, convolution_shape(operands_));
    output_.prepare(y.shape(), inputs());
    const Report report =
        convolve_into(y.mutable_view(), made_.unit, operands_, made_.schedule, request_.execution);
    const Index columns = sizes_.values.back();
    const Index rows = sizes_.values.end()[-2];
    std::vector<std::string> order = to_options(made_.schedule);
    std::ranges::copy(to_options(made_.schedule.product), std::back_inserter(order));
    const Json about{{"order", order},
                     {"basis", to_string(made_.basis)},
                     {"notes", texts_of(made_.notes)},
                     {"backend", to_string(report.backend)}};
    output_.deliver(reshaped(y, {y.shape().size() / std::max<Index>(rows * columns, 1), rows, columns}),
                    sizes_, json, about);
    return Status::success;
  }

  ArrayOutput output_;
};

class CheckConvolution final : public ConvolutionCommand {
  void declare(Arguments& arguments) override {
    check_.declare(arguments);
    ConvolutionCommand::declare(arguments);
  }

  Status run() override {
    load();
    require_seed(made_);
    const Matrix actual = check_.read("y", convolution_shape(operands_), sizes_, made_.out, inputs());
    return check_.deliver(
        check_convolution(actual, made_.unit, operands_, made_.schedule, request_.execution), sizes_, json);
  }

  ArrayCheck check_;
};

const Registration convolve_command(
    {"convolve", "Compute a convolution in 1 to 3 dimensions, bit for bit as a kernel does",
     "tcnum convolve x.npy w.npy --padding 1 --gpu H100 --in bf16 --channel-tile 64 -o y.npy\n"
     "tcnum convolve x.npy w.npy --padding 1 --profile run.json --in tf32 -o y.npy"},
    make<Convolve>);

const Registration check_convolution_command(
    {"check-convolution", "Judge the result of a convolution, as `check` does a product",
     "tcnum check-convolution x.npy w.npy --actual y.npy --padding 1 --gpu H100 --in bf16"},
    make<CheckConvolution>);

}  // namespace
}  // namespace tcnum::cli
