#include <fmt/format.h>

#include "arguments/product.hpp"
#include "output/json.hpp"
#include "output/overwrite.hpp"
#include "tcnum/matrix_file.hpp"
#include "tcnum/rounding.hpp"

namespace tcnum::cli {
namespace {

class QuantizeCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.positional("A", "M x K; or with --side b, a lone B", first_);
    arguments.positional("B", "K x N", second_, Need::optional);
    arguments.option("--to", "NAME[,NAME]",
                     "mxfp8, mxfp8_e5m2, mxfp6, mxfp6_e3m2, mxfp4, mxint8 or nvfp4; a second is B's", to_,
                     Need::required);
    arguments.option("-o,--output", "FILE", "The .safetensors file to write", output_, Need::required);
    arguments.option("--side", "a|b", "Which operand a lone matrix is (a)", side_);
    arguments.option(
        "--scale-rule", "RULE",
        "standard or no-clipping; torchao or transformer-engine; or torchao's floor, ceil, rceil or even",
        scale_rule_);
    arguments.option(
        "--tensor-scale", "X",
        "In place of 1 for MX (1/64 for mxint8), and of the one from the largest value for nvfp4",
        tensor_scale_);
    declare_fields<Conversion>(arguments, std::bind_front(&Changes<Conversion>::set, &given_),
                               {"--overflow", "--subnormals"});
  }

  Status run() override {
    const std::vector<std::string> names = split_list(to_);
    if (names.empty() || names.size() > (second_.empty() ? 1U : 2U))
      throw Error(fmt::format("--to has {} names; give one, or one for each matrix", names.size()));
    if (!second_.empty() && side_ == Side::b) throw Error("--side b is for a lone matrix; leave it out");
    if (!output_.ends_with(".safetensors"))
      throw Error("the output holds several tensors, so its name must end in .safetensors");
    const auto [elements, notes] = resolve(given_);
    print_notes(notes);
    elements_ = elements;
    const Quantization first = quantization(names.front());
    const Quantization second = quantization(names.back());
    refuse_to_overwrite(output_, {first_, second_});
    check_writable(output_);

    std::vector<Quantized> operands;
    operands.push_back(load(first_, side_, first));
    if (!second_.empty()) operands.push_back(load(second_, Side::b, second));
    const Shape& a = operands.front().codes.shape();
    const Shape& b = operands.back().codes.shape();
    if (operands.size() == 2 && a.columns != b.rows) {
      throw Error(
          fmt::format("A is {} and B is {}; A's columns must equal B's rows", to_string(a), to_string(b)));
    }
    write_quantized_file(output_, operands);
    report(operands);
    return Status::success;
  }

 private:
  Quantization quantization(const std::string& name) const {
    Quantization how = parse_quantization(name);
    if (tensor_scale_) how.tensor_scale = tensor_scale_;
    how.scale_rule = scale_rule_;
    how.set_conversion(elements_);
    return how;
  }

  static Quantized load(const std::string& spec, Side side, const Quantization& how) {
    return quantize(open_matrix(spec, to_string(side)).read().matrix, side, how);
  }

  /// The arguments of `tcnum matmul` that multiply the two, less the unit.
  std::vector<std::string> matmul_arguments(const Quantized& a, const Quantized& b) const {
    std::vector<std::string> words{output_ + ":a",       output_ + ":b", "--a-scale",
                                   output_ + ":a_scale", "--b-scale",    output_ + ":b_scale"};
    if (a.tensor_scale != 1 || b.tensor_scale != 1)
      words.insert(words.end(), {"--alpha", fmt::format("{}", a.tensor_scale * b.tensor_scale)});
    return words;
  }

  void report(const std::vector<Quantized>& operands) const {
    Json fields{{"output", output_}};
    if (elements_.rounding == Rounding::stochastic) fields["seed"] = elements_.seed;
    for (const Quantized& operand : operands) {
      fields[to_string(operand.side)] = {{"format", to_string(operand.codes.format())},
                                         {"scale_format", to_string(operand.scales.format())},
                                         {"block", operand.block},
                                         {"tensor_scale", operand.tensor_scale},
                                         {"clipped", operand.clipped}};
      if (!json) print_line(to_string(operand));
    }
    if (operands.size() == 2) {
      const std::vector<std::string> words = matmul_arguments(operands[0], operands[1]);
      fields["options"] = words;
      std::string line = "to multiply: tcnum matmul";
      for (const std::string& word : words) line += " " + printable(shell_word(word));
      if (!json) print_line(line + " --gpu NAME");
    }
    if (json) print_json(fields);
  }

  std::string first_;
  std::string second_;
  std::string to_;
  std::string output_;
  Side side_ = Side::a;
  ScaleRule scale_rule_ = ScaleRule::standard;
  std::optional<double> tensor_scale_;
  Changes<Conversion> given_;
  Conversion elements_;
};

const Registration quantize_command(
    {"quantize", "Turn matrices into the codes and block scales of MXFP8, MXFP6, MXFP4 or NVFP4",
     "tcnum quantize a.npy b.npy --to nvfp4 -o q.safetensors\n"
     "tcnum quantize weights.npy --side b --to mxfp4 -o weights.safetensors",
     "The file holds a, a_scale and a_tensor_scale, and likewise for b. Blocks run along k."},
    make<QuantizeCommand>);

}  // namespace
}  // namespace tcnum::cli
