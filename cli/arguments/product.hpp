// The operands of a product, from a command's arguments to matrices.
#pragma once

#include <optional>
#include <string>

#include "arguments/operand_files.hpp"
#include "arguments/shared_options.hpp"
#include "tcnum/matrix_file.hpp"

namespace tcnum::cli {

/// Operands that were read, and own their memory.
struct LoadedOperands {
  Matrix a = {};
  Matrix b = {};
  std::optional<Matrix> c = {};
  std::optional<Matrix> a_index = {};
  std::optional<Matrix> a_scale = {};
  std::optional<Matrix> b_scale = {};
  std::optional<Matrix> bias = {};
  std::optional<Matrix> actual = {};  ///< Set if --actual was declared.
  std::vector<Index> batch = {};      ///< The result's sizes before its last two, as the operands broadcast.

  Operands operands() const;
  /// Those of a result of this shape.
  Extents extents(const Shape& shape) const;
};

struct Product : LoadedOperands {
  Resolved<Prediction> resolved = {};
  std::vector<Note> notes = {};

  /// For a command that follows one schedule. Throws if there are several.
  const Schedule& schedule() const;
  const Unit& unit() const { return resolved.unit; }
};

/// A B [C], --a-index, --a-scale, --b-scale and --bias, and how they are laid out.
class OperandArguments {
 public:
  void declare(Arguments& arguments);
  /// Adds --actual D.
  void declare_actual(Arguments& arguments, Need need = Need::required);

  /// Reads the files and resolves the request. Prints its notes, and how many values change as they are
  /// rounded to the unit's formats.
  Product load(const Request& request) const;

  /// load() rounds the decimals of a text as it reads them. This gives A and B those values back, in f64, so
  /// that the rounding is seen to be the product's. No bit of the result changes.
  void restore_decimals(Product& product) const;

  /// Reads the files for a command that has no unit. Text and untyped bytes take the formats of --in, --acc
  /// and --out as far as `request` has them.
  LoadedOperands load_without_unit(const Request& request) const;

  /// Throws if `output` is the file of an operand, a model or a profile. A file that holds only C may be
  /// updated, as in BLAS.
  void protect_inputs(const std::string& output, const GivenRequest& request) const;
  /// Every file that is read, C included.
  std::vector<std::string> inputs(const GivenRequest& request) const;

 private:
  struct Files;

  std::string a_;
  std::string b_;
  std::string c_;
  std::string a_index_;
  std::string a_scale_;
  std::string b_scale_;
  std::string bias_;
  std::string actual_;
  bool transpose_a_ = false;
  bool transpose_b_ = false;
  bool swizzled_scales_ = false;
};

}  // namespace tcnum::cli
