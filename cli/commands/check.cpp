#include "tcnum/check.hpp"
#include "arguments/product.hpp"
#include "output/verdict.hpp"

namespace tcnum::cli {
namespace {

class CheckCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    operands_.declare_actual(arguments);
    verdict_.declare(arguments);
    arguments.option("--activation", "NAME",
                     "The kernel's: relu, leaky-relu, relu2, gelu, gelu-tanh, silu, sigmoid or tanh",
                     activation_);
    arguments.option("--sample", "N", "Check only N outputs, drawn with --seed", sample_size_);
    operands_.declare(arguments);
    declare_profile(arguments, request_);
    declare_unit(arguments, request_);
    declare_schedule(arguments, request_);
    declare_execution(arguments, request_);
  }

  Status run() override {
    if (sample_size_ && *sample_size_ < 1)
      throw Error("--sample must be at least 1; leave it out to check every output");
    if (sample_size_) request_.purpose = Purpose::sample;
    const Product product = operands_.load(request_);
    const Shape shape = result_shape(product.unit(), product.operands());
    verdict_.prepare(shape, operands_.inputs(request_));
    const CheckResult result = check(*product.actual, product.unit(), product.operands(), product.schedule(),
                                     {sample_size_.value_or(0), product.schedule().seed}, request_.execution,
                                     activation_.empty() ? Activation() : find_activation(activation_));
    const Status status = verdict_.deliver(result, product.extents(shape), json);
    if (!json && result.verdict == Verdict::rounding && !result.cause && activation_.empty() &&
        !product.schedule().multiword)
      note("`tcnum identify` looks for the order that gives these very bits");
    if (!json && result.verdict == Verdict::wrong && !result.cause && product.resolved.is_text)
      note("operands in a text are rounded as they are read, so no other conversion of them was tried");
    return status;
  }

 private:
  OperandArguments operands_;
  std::optional<Index> sample_size_;
  std::string activation_;
  VerdictOutput verdict_;
};

const Registration check_command(
    {"check", "Say whether a kernel's result is exact, differs by rounding, or is wrong",
     "tcnum check a.npy b.npy --actual d.npy --gpu H100 --in bf16\n"
     "tcnum check a.npy b.npy --actual d.npy --gpu H100 --in bf16 --sample 10000 --allow-rounding",
     "The verdict is `wrong` if no order on the unit could give D, or if its errors are far larger than a "
     "right kernel's. The usual slips are then tried, to name the cause. The status is 0 only for `exact`, "
     "unless rounding is allowed."},
    make<CheckCommand>);

}  // namespace
}  // namespace tcnum::cli
