#include "output/array_result.hpp"

#include "output/overwrite.hpp"

namespace tcnum::cli {

void ArrayOutput::declare(Arguments& arguments) {
  arguments.option("-o,--output", "FILE",
                   ".npy, .npz, .safetensors, .mat, .hex, .bin or .txt; else it is printed", path_);
  arguments.flag("--hex", "Print the codes of the result, not its values", hex_);
}

void ArrayOutput::prepare(const Shape& shape, const std::vector<std::string>& inputs) const {
  if (path_.empty()) return;
  if (hex_) throw Error("--hex is for printing; leave out -o, or write .npy to keep the codes");
  refuse_to_overwrite(path_, inputs);
  check_matrix_output(path_, shape);
}

void ArrayOutput::deliver(const MatrixView& result, const Extents& sizes, bool json, Json about,
                          std::vector<ArrayFile> others) const {
  if (hex_ && json) note("--hex has no effect with --json, which gives both the values and the codes");
  about["format"] = to_string(result.format);
  about["shape"] = sizes.values;
  if (!path_.empty()) {
    about["output"] = path_;
    others.push_back({path_, result, sizes});
  } else if (json) {
    for_each_position(result.shape, [&](const Position& at) {
      about["values"].push_back(json_of_value(result.value(at)));
      about["codes"].push_back(to_hex(result.format, result.code(at)));
    });
    print_json(about);
  } else {
    write_text(print, result, hex_);
  }
  {
    const DeferredInterrupt deferred;
    write_arrays(others);
  }
  if (json && !path_.empty()) print_json(about);
}

void ArrayCheck::declare(Arguments& arguments) {
  arguments.option("--actual", "D", "The result that the kernel gave", actual_, Need::required);
  VerdictOutput::declare(arguments);
}

Matrix ArrayCheck::read(std::string_view tensor, const Shape& shape, const Extents& sizes,
                        const Format& format, std::vector<std::string> inputs) const {
  inputs.push_back(actual_);
  prepare(shape, inputs);
  const MatrixFile file = open_matrix(actual_, tensor);
  const auto without_ones = [](Extents each) {
    std::erase(each.values, 1);
    return each;
  };
  if (without_ones(file.extents()) != without_ones(sizes))
    throw Error("--actual is " + to_string(file.extents()) + ", but the result is " + to_string(sizes));
  return Matrix(reshaped(file.read(format).matrix, shape));
}

MatrixView reshaped(const Matrix& matrix, const Shape& shape) {
  return {matrix.view().data, matrix.format(), shape, Strides::row_major(shape)};
}

}  // namespace tcnum::cli
