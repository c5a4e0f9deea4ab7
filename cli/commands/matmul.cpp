#include "tcnum/matmul.hpp"

#include "arguments/product.hpp"
#include "output/json.hpp"
#include "output/overwrite.hpp"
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
    declare_profile(arguments, request_);
    declare_unit(arguments, request_);
    declare_schedule(arguments, request_);
    declare_execution(arguments, request_);
  }

  Status run() override {
    if (output_ == "-") output_.clear();
    if (hex_ && json) note("--hex has no effect with --json, which gives both the values and the codes");
    if (hex_ && !output_.empty())
      throw Error("--hex is for printing; leave out -o, or write .npy to keep the codes");
    const Product product = operands_.load(request_);
    const Shape shape = result_shape(product.unit(), product.operands());
    if (!output_.empty()) {
      operands_.protect_inputs(output_, request_);
      check_matrix_output(output_, shape);
    }

    Matrix d(product.resolved.out, shape);
    const Report report =
        product.resolved.matmul_into(d.mutable_view(), product.operands(), request_.execution);
    if (!output_.empty()) {
      const DeferredInterrupt deferred;
      write_array(output_, d, product.extents(shape));
    }
    if (verbose_)
      note(product.resolved.name + "; " + to_string(product.resolved.schedule) + "; " + to_string(report));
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
    fields["unit"] = product.resolved.name;
    if (product.resolved.row != nullptr) fields["evidence"] = to_string(product.resolved.row->evidence);
    fields["schedule"] = to_options(product.resolved.schedule);
    fields["basis"] = to_string(product.resolved.basis);
    if (product.resolved.mantissa_bits != 0) fields["mantissa_bits"] = product.resolved.mantissa_bits;
    fields["notes"] = texts_of(product.notes);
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
