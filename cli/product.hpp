// The operands of a product, from a command's arguments to matrices.
#pragma once

#include <optional>
#include <string>

#include "operand_files.hpp"
#include "profile_arguments.hpp"
#include "shared_options.hpp"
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
  bool rounded_on_reading = false;    ///< Whether A or B was text, which the schedule's conversion rounded.
  std::vector<Index> batch = {};      ///< The result's sizes before its last two, as the operands broadcast.

  Operands operands() const;
  /// Those of a result of this shape.
  Extents extents(const Shape& shape) const;
};

struct Product : LoadedOperands {
  ChosenUnit chosen = {};
  Schedule schedule = {};
  std::optional<Prediction> prediction = {};  ///< If a profile chose those two.

  const Unit& unit() const { return chosen.unit; }
  Format result_format() const;
};

/// Notes each option that has no effect, but for the field that the command itself uses.
void note_warnings(const Product& product, const Options& options, const Execution& execution,
                   std::string_view used = {});

/// A B [C], --a-index, --a-scale, --b-scale and --bias, and how they are laid out.
class OperandArguments {
 public:
  void declare(Arguments& arguments);
  /// Adds --actual D.
  void declare_actual(Arguments& arguments, Need need = Need::required);
  /// Adds --profile, which then chooses the unit and the schedule in load().
  void declare_profile(Arguments& arguments) { profile_.declare(arguments); }
  const ProfileArguments& profile() const { return profile_; }

  /// Reads the files and chooses the unit and the schedule. Notes the unit's evidence, and how many values
  /// change as they are rounded to its formats.
  Product load(const Options& options) const;

  /// load() rounds the decimals of a text as it reads them. This gives A and B those values back, in f64, so
  /// that the rounding is seen to be the product's. No bit of the result changes.
  void restore_decimals(Product& product) const;

  /// Reads the files for a command that has no unit. Text and untyped bytes take the formats of --in, --acc
  /// and --out as far as `options` has them.
  LoadedOperands load_without_unit(const Options& options) const;

  /// Throws if `output` is the file of an operand. A file that holds only C may be updated, as in BLAS.
  void protect_inputs(const std::string& output) const;

 private:
  struct Files;

  ProfileArguments profile_;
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
