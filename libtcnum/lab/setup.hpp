// What a study is written with: its options, read and checked, its designs and its operands.
#pragma once

#include <array>
#include <set>

#include "lab/table.hpp"
#include "support/progress.hpp"
#include "support/text.hpp"
#include "tcnum/accuracy.hpp"
#include "tcnum/request.hpp"

namespace tcnum::detail::lab {

enum class Distribution : std::uint8_t {
  normal,
  uniform,     ///< By default from 0 to 1, so that nothing cancels.
  lognormal,   ///< With a random sign.
  loguniform,  ///< Likewise.
};

EnumNames enum_names(Distribution);

struct RandomData {
  Distribution distribution = Distribution::normal;
  /// The ends of a uniform distribution, or of a loguniform one's magnitudes.
  std::optional<std::pair<double, double>> range = {};
  double spread = 0;  ///< Each element is multiplied by e to this times a standard normal number.
};

/// Each element depends only on the key and its position, and is rounded to nearest from double precision.
Matrix draw(const RandomData& data, const Format& format, const Shape& shape, std::uint64_t key);

/// Operands that were drawn, or the caller's.
class Sample {
 public:
  explicit Sample(const Operands& given) : given_(given) {}
  Sample(Matrix a, Matrix b) : a_(std::move(a)), b_(std::move(b)) {}

  /// Drawn ones come with scales of 1 for a block-scaled unit.
  Operands operands(const Unit& unit) const;

 private:
  std::optional<Operands> given_;
  Matrix a_;
  Matrix b_;
};

/// The notes of all the trials of a study.
class NoteList {
 public:
  /// Leaves out those that the case has already, even with other counts. With no label they are of a design.
  void add(const std::string& label, const std::vector<Note>& notes);
  const std::vector<std::string>& texts() const { return texts_; }

 private:
  std::vector<std::string> texts_;
  std::set<std::string> kinds_;
};

/// One trial of a study.
class Setup {
 public:
  /// Throws if the input holds anything that the study does not take.
  Setup(const Study& study, const StudyInput& input, const Execution& execution, NoteList& notes,
        Index trial = 0);

  const StudyInput& input() const { return input_; }

  /// The same with `trial` added to the study's seed, and to each design's.
  Setup for_trial(Index trial) const { return {study_, input_, execution_, notes_, trial}; }
  Index trial() const { return trial_; }

  // An option's value, or else its default. A malformed one throws an Error that names the option.

  bool is_given(std::string_view name) const { return given_.contains(name); }
  std::string text(std::string_view name) const;
  /// With ranges of integers spelled out.
  std::vector<std::string> list(std::string_view name) const;
  std::vector<Index> integers(std::string_view name, Index least) const;
  Index integer(std::string_view name, Index least) const;
  /// These are finite.
  std::vector<double> reals(std::string_view name) const;
  double real(std::string_view name) const { return only(name, reals(name)); }
  std::uint64_t seed() const;

  /// `read` applied to each item of a list.
  template <class Read>
  auto each(std::string_view name, Read read) const {
    std::vector<decltype(read(std::string()))> values;
    for (const std::string& item : list(name)) {
      try {
        values.push_back(read(item));
      } catch (const Error& error) {
        fail("option ", name, ": ", error.what());
      }
    }
    return values;
  }
  template <NamedEnum E>
  std::vector<E> choices(std::string_view name) const {
    return each(name, parse<E>);
  }
  template <NamedEnum E>
  E choice(std::string_view name) const {
    return only(name, choices<E>(name));
  }

  /// The designs of the options that design_options() lists, then the caller's. Each has a name of its own.
  std::vector<Design> designs() const;
  /// The same, with these operand formats in place of the option "in".
  std::vector<Design> designs(const std::vector<Format>& formats) const;

  /// The lengths of the option "k", or the one of the caller's operands.
  std::vector<Index> lengths() const;
  Index length() const { return only("k", lengths()); }
  /// The caller's operands, or else those that data_options() describe, in `format` and in the unit's
  /// pattern.
  Sample sample(const Unit& unit, Index k, const Format& format) const;
  /// The same in f32, or f64 for a design that takes more.
  Sample sample(const Design& design, Index k) const;
  /// Whether the operands are random, and each is as likely as its negative.
  bool has_symmetric_data() const;
  /// For a title.
  std::string describe_data() const;

  /// The rows of the catalog that designs() has selected so far.
  const std::vector<const Instruction*>& instructions() const { return instructions_; }

  NoteList& notes() const { return notes_; }
  /// The design as a front end would resolve it. Its notes go to the study's.
  Resolved<Prediction> resolve(const Design& design, const Execution& execution) const;
  /// The same for one product, with what its operands decide. Their notes go under the label.
  Resolved<Prediction> settle(const Design& design, const Operands& operands, const std::string& label,
                              const Execution& execution) const;

  /// Reports that a study has begun this part, and gives the execution to run it with.
  Execution begin_part(Index part, Index parts) const;

 private:
  RandomData random_data() const;

  template <class T>
  static T only(std::string_view name, const std::vector<T>& values) {
    if (values.size() != 1) fail("option ", name, " has ", values.size(), " values; it takes one");
    return values.front();
  }

  const Study& study_;
  const StudyInput& input_;
  const Execution& execution_;
  NoteList& notes_;
  Index trial_;
  mutable std::optional<Steps> steps_;
  mutable Index parts_ = 0;
  std::map<std::string, std::string, std::less<>> given_;
  mutable std::vector<const Instruction*> instructions_;
};

/// Sets a field of the unit, or one of the schedule's, from text. The instruction grows to fit a longer
/// block.
void set_parameter(Design& design, std::string_view name, std::string_view value);

/// Throws if the design's schedule names a number of words that it would not use.
void check_words(const Design& design);

using StudyOptions = std::vector<StudyOption>;

/// The options that choose designs, with these defaults. Without formats there is no "in" or "instruction".
StudyOptions design_options(std::string gpus, std::string formats);
/// The options that shape random operands, and the seed.
StudyOptions data_options(std::string lengths, std::string size);
StudyOption seed_option();
/// The same options under a heading.
StudyOptions in_group(const std::string& group, StudyOptions options);

/// Whether its cost and its unit depend on the operands.
inline bool follows_cublas(const Design& design) {
  return design.schedule.multiword == MultiwordScheme::cublas_fp64;
}

/// What cuBLAS chose for a settled product, by the names of the measures.
std::array<std::pair<const char*, double>, 2> choices_of_cublas(const Prediction& made);

/// Adds the usual measures to a row.
void append_errors(Table& table, const Errors& errors);

struct StudyEntry {
  Study about;
  Table (*run)(const Setup&);
  /// The columns that may be among Table::parameters. A study that names some runs in trials, each of which
  /// must give the same cases in the same order.
  std::vector<std::string> parameters = {};
};

/// Several lists of options as one, with the study's own first.
StudyOptions joined(std::initializer_list<StudyOptions> lists);

StudyEntry error_study();
StudyEntry stages_study();
StudyEntry chain_study();
StudyEntry growth_study();
StudyEntry sweep_study();
StudyEntry multiword_study();
StudyEntry refinement_study();
StudyEntry features_study();
StudyEntry faults_study();
StudyEntry worst_study();
StudyEntry differ_study();

}  // namespace tcnum::detail::lab
