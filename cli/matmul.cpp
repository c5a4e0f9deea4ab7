#include "tcnum/matmul.hpp"

#include "json.hpp"
#include "overwrite.hpp"
#include "product.hpp"
#include "tcnum/matrix_file.hpp"

namespace tcnum::cli {
namespace {

/// Rows in a list, and for a batch those in another.
Json nested_lists(const Matrix& d, bool batched, auto element) {
  Json batches(static_cast<std::size_t>(d.shape().batches),
               Json(static_cast<std::size_t>(d.shape().rows), Json::array()));
  for_each_position(d.shape(), [&](const Position& at) {
    batches[static_cast<std::size_t>(at.batch)][static_cast<std::size_t>(at.row)].push_back(element(at));
  });
  return batched ? batches : batches[0];
}

class MatmulCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.option(
        "-o,--output", "FILE",
        ".npy, .npz, .safetensors, .mat, .mtx, .hex, .bin, .txt, .csv or .tsv; else D is printed", output_);
    arguments.flag("--hex", "Print the codes of D, not its values", hex_);
    arguments.flag("-v,--verbose", "Say which unit, schedule and path ran", verbose_);
    operands_.declare(arguments);
    operands_.declare_profile(arguments);
    declare_unit(arguments, options_);
    declare_schedule(arguments, options_);
    declare_execution(arguments, execution_);
  }

  Status run() override {
    if (output_ == "-") output_.clear();
    if (hex_ && json) note("--hex has no effect with --json, which gives both the values and the codes");
    if (hex_ && !output_.empty())
      throw Error("--hex is for printing; leave out -o, or write .npy to keep the codes");
    const Product product = operands_.load(options_);
    note_warnings(product, options_, execution_);
    const Shape shape = result_shape(product.unit(), product.operands());
    if (!output_.empty()) {
      operands_.protect_inputs(output_);
      refuse_to_overwrite(output_, {options_.model, operands_.profile().name()});
      check_matrix_output(output_, shape);
    }

    Matrix d(product.result_format(), shape);
    const Report report =
        product.prediction
            ? product.prediction->matmul_into(d.mutable_view(), product.operands(), execution_)
            : matmul_into(d.mutable_view(), product.unit(), product.operands(), product.schedule, execution_);
    if (!output_.empty()) {
      const DeferredInterrupt deferred;
      write_array(output_, d, product.extents(shape));
    }
    if (verbose_) note(product.chosen.name + "; " + to_string(product.schedule) + "; " + to_string(report));
    if (json) {
      print_json(summary(product, d, report));
    } else if (output_.empty()) {
      write_text(print, d, hex_);
    }
    return Status::success;
  }

 private:
  Json summary(const Product& product, const Matrix& d, const Report& report) const {
    const bool batched = !product.batch.empty() || d.shape().batches != 1;
    Json fields;
    fields["unit"] = product.chosen.name;
    if (product.chosen.row != nullptr) fields["evidence"] = to_string(product.chosen.row->evidence);
    fields["schedule"] = to_options(product.schedule);
    if (product.prediction) fields["basis"] = to_string(product.prediction->basis);
    fields["format"] = to_string(d.format());
    fields["shape"] = {d.shape().batches, d.shape().rows, d.shape().columns};
    if (!batched) fields["shape"].erase(0);
    fields["backend"] = to_string(report.backend);
    fields["target"] = report.target;
    fields["threads"] = report.threads;
    fields["reference_blocks"] = report.reference_blocks;
    if (!output_.empty()) {
      fields["output"] = output_;
      return fields;
    }
    fields["values"] =
        nested_lists(d, batched, [&](const Position& at) { return json_of_value(d.value(at)); });
    fields["codes"] =
        nested_lists(d, batched, [&](const Position& at) { return to_hex(d.format(), d.code(at)); });
    return fields;
  }

  OperandArguments operands_;
  std::string output_;
  bool hex_ = false;
  bool verbose_ = false;
};

const Registration matmul_command({"matmul", "Compute D = A B + C, bit for bit as a GPU does",
                                   "tcnum matmul a.npy b.npy --gpu H100 --in bf16 -o d.npy\n"
                                   "tcnum matmul \"[1 2; 3 4]\" \"[0.1; 0.2]\" --gpu A100 --in f16 --hex"},
                                  make<MatmulCommand>);

}  // namespace
}  // namespace tcnum::cli
