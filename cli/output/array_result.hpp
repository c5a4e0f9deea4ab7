// What a command does with an array that it computes: it prints it or saves it, or checks one against it.
#pragma once

#include "arguments/operand_files.hpp"
#include "arguments/shared_options.hpp"
#include "output/json.hpp"
#include "output/verdict.hpp"

namespace tcnum::cli {

class ArrayOutput {
 public:
  /// -o and --hex.
  void declare(Arguments& arguments);
  const std::string& path() const { return path_; }
  /// Throws if the file cannot take the result, or is one of the inputs.
  void prepare(const Shape& shape, const std::vector<std::string>& inputs) const;
  /// `about` is what --json says beside the values. The `others` are saved only if the result is delivered.
  void deliver(const MatrixView& result, const Extents& sizes, bool json, Json about,
               std::vector<ArrayFile> others = {}) const;

 private:
  std::string path_;
  bool hex_ = false;
};

class ArrayCheck : public VerdictOutput {
 public:
  /// Also --actual.
  void declare(Arguments& arguments);
  /// Reads the result that was given, as one of this shape. Text and untyped bytes take `format`. `inputs`
  /// are the other files, which the mask must not replace.
  Matrix read(std::string_view tensor, const Shape& shape, const Extents& sizes, const Format& format,
              std::vector<std::string> inputs) const;

 private:
  std::string actual_;
};

/// The same elements in row-major order, as matrices of another shape.
MatrixView reshaped(const Matrix& matrix, const Shape& shape);

}  // namespace tcnum::cli
