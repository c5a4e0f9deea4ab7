#include "product.hpp"
#include "tcnum/report_json.hpp"

namespace tcnum::cli {
namespace {

class CheckCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    operands_.declare_actual(arguments);
    arguments.flag("--allow-rounding", "Exit with 0 for the verdict `rounding` too", allow_rounding_);
    arguments.option("--sample", "N", "Check only N outputs, drawn with --seed", sample_size_);
    operands_.declare(arguments);
    operands_.declare_profile(arguments);
    declare_unit(arguments, options_);
    declare_schedule(arguments, options_);
    declare_execution(arguments, execution_);
  }

  Status run() override {
    if (sample_size_ && *sample_size_ < 1)
      throw Error("--sample must be at least 1; leave it out to check every output");
    const Product product = operands_.load(options_);
    refuse_regions(product.prediction);
    note_warnings(product, options_, execution_, sample_size_ ? "seed" : "");
    const CheckResult result = judge(product, product.schedule);
    print_line(json ? to_json(result) : to_string(result));
    if (!json) advise(product, result);
    return result.verdict <= (allow_rounding_ ? Verdict::rounding : Verdict::exact) ? Status::success
                                                                                    : Status::mismatch;
  }

 private:
  CheckResult judge(const Product& product, const Schedule& schedule) {
    return check(*product.actual, product.unit(), product.operands(), schedule,
                 {sample_size_.value_or(0), schedule.seed}, execution_);
  }

  void advise(const Product& product, const CheckResult& result) {
    if (result.verdict == Verdict::rounding)
      note("`tcnum identify` looks for the order that gives these very bits");
    if (result.verdict != Verdict::wrong) return;
    if (count_changed(product.a, product.unit().model.a, product.schedule) > 0)
      note(
          "the verdict takes the operands as --convert rounds them; `tcnum identify` tries the other "
          "roundings");
    for (const Format& narrow : {bf16, f16}) {
      if (product.schedule.out || holds(narrow, result.format) || count_changed(*product.actual, narrow) > 0)
        continue;
      Schedule stored = product.schedule;
      stored.out = narrow;
      if (judge(product, stored).verdict == Verdict::wrong) continue;
      note("D would not be wrong as a result stored in " + to_string(narrow) + "; if it is one, give --out " +
           to_string(narrow));
      break;
    }
  }

  OperandArguments operands_;
  std::optional<Index> sample_size_;
  bool allow_rounding_ = false;
};

const Registration check_command(
    {"check", "Say whether a kernel's result is exact, differs by rounding, or is wrong",
     "tcnum check a.npy b.npy --actual d.npy --gpu H100 --in bf16\n"
     "tcnum check a.npy b.npy --actual d.npy --gpu H100 --in bf16 --sample 10000 --allow-rounding",
     "The verdict is `rounding` if D stays within a bound that holds for any order on the unit, and `wrong` "
     "if no order "
     "could give it. The status is 0 only for `exact`, unless rounding is allowed."},
    make<CheckCommand>);

}  // namespace
}  // namespace tcnum::cli
