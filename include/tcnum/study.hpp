// Ready-made experiments on rounding errors: a name and options in, a table out. docs/guides/laboratory.md
// describes each. Part of tcnum::analysis.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tcnum/catalog.hpp"
#include "tcnum/execution.hpp"
#include "tcnum/search.hpp"

namespace TCNUM_EXPORT tcnum {

struct Column {
  using Integers = std::vector<std::int64_t>;
  using Reals = std::vector<double>;  ///< NaN where there is no figure.
  using Texts = std::vector<std::string>;

  std::string name;
  std::variant<Integers, Reals, Texts> values;

  /// Reals compare as bits.
  friend bool operator==(const Column& x, const Column& y);
};

/// Columns of one length.
struct Table {
  std::string title;
  std::vector<Column> columns;
  /// The rows of the catalog that the study's options selected, whose evidence the figures rest on.
  std::vector<const Instruction*> instructions = {};
  /// The columns that say which case a row is, such as "design" and "k". The others are its measures.
  std::vector<std::string> parameters = {};
  /// Of several trials, such as "median", "min" and "max". A measure's column holds the first, and those
  /// named "MEASURE.min" and so on hold the rest.
  std::vector<std::string> statistics = {};
  /// What find_notes() says of the designs and their operands. A case has the first note of each kind.
  std::vector<std::string> notes = {};

  Index rows() const;
  /// These throw an Error if no column of that type has the name.
  const Column::Integers& integers(std::string_view name) const;
  const Column::Reals& reals(std::string_view name) const;
  const Column::Texts& texts(std::string_view name) const;

  friend bool operator==(const Table&, const Table&) = default;
};

struct StudyOption {
  std::string name;           ///< Words are joined by '_'.
  std::string default_value;  ///< Empty if there is none.
  std::string help;
  std::string group = {};  ///< Such as "Designs". Empty for the study's own options, which come first.

  friend bool operator==(const StudyOption&, const StudyOption&) = default;
};

struct Study {
  std::string name;
  std::string summary;
  std::vector<StudyOption> options;
  bool takes_operands = false;  ///< Whether the caller's operands may stand in for random ones.
  bool takes_matrix = false;    ///< Likewise for the matrix and the right side of a linear system.

  friend bool operator==(const Study&, const Study&) = default;
};

/// Valid until the program ends.
std::span<const Study> studies();

struct StudyInput {
  /// By name, with '_' or '-'. A list is joined by commas, and "2..5" is a range of integers.
  std::map<std::string, std::string> options = {};
  /// Studied after those that the option "gpu" names, which then has no default.
  std::vector<Design> designs = {};
  std::optional<Operands> operands = {};
  std::optional<MatrixView> actual = {};  ///< For "error": a result for `operands` from elsewhere.
  Schedule schedule = {};                 ///< Of the designs that the option "gpu" names.
  /// Those designs round their operands as their GPU's library does, as they should under a preset.
  bool converts_as_library = false;
  std::optional<MatrixView> matrix = {};      ///< For "refinement": the A of A x = b, in any format.
  std::optional<MatrixView> right_side = {};  ///< Its b, as a row or a column. Unset means a random one.
};

/// Throws if StudyInput::matrix cannot have this shape, so that a large one is not read in vain.
void check_study_matrix(const Shape& shape);

/// The same input gives the same table, whatever the execution. Throws an Error for an unknown study or
/// option, or a malformed value.
Table run_study(std::string_view name, const StudyInput& input = {}, const Execution& execution = {});

/// The title, then aligned columns, with reals to four digits. Each statistic has a line of its own.
std::string to_string(const Table& table);
/// A line of names, then a line for each row, with reals in full and a missing one left empty.
std::string to_csv(const Table& table);
/// {"title", "columns": [{"name", "type"}], "rows": [{NAME: value}], "notes"}, with null for a real that
/// is not finite. Part of tcnum::io.
std::string to_json(const Table& table);

}  // namespace tcnum
