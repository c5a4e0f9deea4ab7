// Directed inputs, the inference of a model, and quantisation.
#include "binding.hpp"
#include "tcnum/fit.hpp"
#include "tcnum/generate.hpp"
#include "tcnum/quantize.hpp"

namespace tcnum::python {
namespace {

void bind_quantization(nb::module_& module) {
  module.def("unpack_pairs", &unpack_pairs, Unlocked());
  module.def("unswizzle_scales", &unswizzle_scales, Unlocked());
  module.def("quantize", [](const MatrixView& values, std::string_view scheme, std::string_view side,
                            std::optional<int> block, std::optional<double> tensor_scale,
                            std::string_view scale_rule, const Conversion& elements) {
    Quantization how = parse_quantization(scheme);
    if (block) how.scaling.block = *block;
    if (tensor_scale) how.tensor_scale = tensor_scale;
    how.scale_rule = parse<ScaleRule>(scale_rule);
    how.set_conversion(elements);
    Quantized made = unlocked([&] { return quantize(values, parse<Side>(side), how); });
    nb::dict fields = report(made);
    fields["elements"] = std::move(made.codes);
    fields["scales"] = std::move(made.scales);
    fields["tensor_scale"] = made.tensor_scale;
    fields["side"] = to_string(made.side);
    fields["block"] = made.block;
    fields["clipped"] = made.clipped;
    return fields;
  });
  module.def(
      "dequantize",
      [](std::string_view side, const MatrixView& codes, const MatrixView& scales, int block,
         double tensor_scale, const Format& to) {
        return dequantize({parse<Side>(side), Matrix(codes), Matrix(scales), block, tensor_scale}, to);
      },
      Unlocked());
}

}  // namespace

void bind_fitting(nb::module_& module) {
  bind_quantization(module);
  module.def("generate", [](const Unit& unit, const std::vector<std::string>& families, Index cases, Index m,
                            Index n, Index k, std::uint64_t seed) {
    Recipe recipe{{}, cases, m, n, k, seed};
    for (const std::string& name : families) recipe.families.push_back(parse<InputFamily>(name));
    const Cases made = unlocked([&] { return generate(unit, recipe); });
    const Matrix d = unlocked([&] { return matmul(unit, made.operands()); });
    return nb::make_tuple(
        nb::make_tuple(made.a, made.b, made.c, made.a_index, made.a_scale, made.b_scale, nb::none(), d),
        to_string(made.families));
  });
  module.def("fit", [](const Operands& operands, const MatrixView& d) {
    const Fit found = unlocked([&] { return fit(operands, d); });
    nb::dict fields = report(found);
    nb::list open;
    for (const auto& [field, values, along_with] : found.open)
      open.append(nb::make_tuple(field, values, along_with));
    fields["open"] = open;
    fields["unit"] = std::optional(found.unit);
    fields["outputs"] = found.outputs;
    fields["nearest"] = std::optional(found.nearest);
    fields["mismatches"] = found.mismatches;
    fields["first_mismatch"] = found.first_mismatch;
    return fields;
  });
}

}  // namespace tcnum::python
