// tcnum convolve and check-convolution.
#include "array_result.hpp"
#include "tcnum/multiword.hpp"
#include "tcnum/profile_file.hpp"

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
    arguments.group("Profile (in place of the unit and the order)");
    arguments.option("--profile", "NAME|FILE", "Sum as PyTorch does on this GPU, or in this recording",
                     profile_);
    arguments.flag("--channels-last", "The GPU's tensors are stored with their channels last",
                   channels_last_);
    declare_unit(arguments, options_);
    arguments.group("Order of k");
    for (const OptionSpec& spec : convolution_options()) order_.declare(arguments, spec);
    declare_schedule(arguments, options_);
    declare_execution(arguments, execution_);
  }

  void load() {
    const MatrixFile x = open_matrix(x_, "x");
    const MatrixFile w = open_matrix(w_, "w");
    const std::optional<MatrixFile> bias = open_if_given(bias_, "bias");
    if (profile_.empty()) {
      if (channels_last_) throw Error("--channels-last needs --profile");
      const ChosenUnit chosen = choose_unit(options_, {w.format(), x.format()});
      made_ = {chosen.unit, chosen.row, {.product = choose_schedule(options_)}};
      order_.apply(made_.schedule);
    } else if (!order_.empty() || options_ != Options{.gpu = options_.gpu, .a = options_.a}) {
      throw Error("--profile chooses the unit and the order; beside it, give only --gpu and --in");
    } else if (!options_.a && (!x.format() || x.format()->bytes() > 2)) {
      throw Error("give --in, such as bf16, f16, tf32 or f32, to say what the library multiplies");
    }
    const Model model = apparent_unit(made_.unit, made_.schedule.product).model;
    const Format in = profile_.empty() ? model.b : options_.a ? *options_.a : *x.format();
    images_ = read_operand("X", x, in == tf32 ? f32 : in);
    filters_ = read_operand("W", w, in == tf32 ? f32 : profile_.empty() ? model.a : in);
    operands_ = convolution_operands(images_, x.extents(), filters_, w.extents(), geometry_);
    if (bias)
      operands_.bias = biases_ =
          read_operand("the bias", *bias, bias->element_bytes() == in.bytes() ? images_.format() : f32);
    if (!profile_.empty()) predict(in);
    if (made_.row != nullptr) note_evidence(*made_.row);
    note_evidence(made_.schedule.product);
    note_conversion("X", images_, model.b, made_.schedule.product);
    note_conversion("W", filters_, model.a, made_.schedule.product);

    sizes_ = operands_.geometry.result();
    sizes_.values.insert(sizes_.values.begin(), operands_.w.shape.batches);
    if (x.extents().values.size() == w.extents().values.size())
      sizes_.values.insert(sizes_.values.begin(), operands_.x.shape.batches);
  }

  Format output_format() const {
    return made_.schedule.product.out.value_or(
        apparent_unit(made_.unit, made_.schedule.product).model.accumulation.format);
  }

  std::string x_, w_, bias_, profile_;
  ConvolutionOperands operands_;
  ConvolutionPrediction made_;
  Extents sizes_;

 private:
  void predict(const Format& in) {
    ConvolutionCall call = convolution_call(operands_, in);
    call.channels_last = channels_last_;
    made_ = choose_profile(profile_, options_.gpu).predict_convolution(call);
    note("the order is " + to_string(made_.basis) + (made_.note.empty() ? "" : ", because " + made_.note) +
         (made_.is_finite_only ? ", for finite operands" : ""));
  }

  ConvolutionGeometry geometry_;
  bool channels_last_ = false;
  FieldSettings order_;
  Matrix images_, filters_, biases_;
};

class Convolve final : public ConvolutionCommand {
  void declare(Arguments& arguments) override {
    output_.declare(arguments);
    ConvolutionCommand::declare(arguments);
  }

  Status run() override {
    load();
    Matrix y(output_format(), convolution_shape(operands_));
    output_.prepare(y.shape(), {x_, w_, bias_, profile_, options_.model});
    const Report report = convolve_into(y.mutable_view(), made_.unit, operands_, made_.schedule, execution_);
    const Index columns = sizes_.values.back();
    const Index rows = sizes_.values.end()[-2];
    Json about{{"order", to_convolution_options(made_.schedule)}, {"backend", to_string(report.backend)}};
    if (!profile_.empty()) about["basis"] = to_string(made_.basis);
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
    const Matrix actual = check_.read("y", convolution_shape(operands_), sizes_, output_format());
    return check_.report(check_convolution(actual, made_.unit, operands_, made_.schedule, execution_), json);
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
