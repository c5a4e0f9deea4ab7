// How far a product lies from the exact one, and why. Part of tcnum::analysis.
//
// The exact product is alpha * A * B + beta * C + bias, scales included, with no rounding at all. The unit
// and the schedule say only how the operands are to be read; under Addend::chain, alpha and a kernel's scales
// multiply C too. Results do not depend on the number of threads.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tcnum/execution.hpp"
#include "tcnum/operands.hpp"
#include "tcnum/schedule.hpp"
#include "tcnum/unit.hpp"

namespace TCNUM_EXPORT tcnum {

/// Which operands the exact product is made of.
enum class Against : std::uint8_t {
  given,      ///< The caller's, so that their conversion to the unit's formats counts as error.
  converted,  ///< Those that the unit receives, so that only its arithmetic counts.
};

EnumNames enum_names(Against);

/// The exact product of the operands as given, rounded once to nearest even. A zero is +0, and an output that
/// an infinity or a NaN reaches is what IEEE 754 makes it.
Matrix exact_product(const Operands& operands, const Format& out = f64, const Execution& execution = {});

/// The same for any arguments of matmul(), such as a sparse A, block scales or alpha.
Matrix exact_product(const Unit& unit, const Operands& operands, const Schedule& schedule = {},
                     const Format& out = f64, Against baseline = Against::given,
                     const Execution& execution = {});

/// A binary fraction of any length, `significand * 2^exponent` with a sign; or an infinity or a NaN.
/// multiprecision.hpp turns it into a number of Boost.Multiprecision or MPFR.
struct ExactNumber {
  std::vector<std::uint64_t> significand = {};  ///< Odd, with its lowest word first. A zero has no words.
  int exponent = 0;
  bool negative = false;
  Number::Kind kind = Number::Kind::finite;

  friend bool operator==(const ExactNumber&, const ExactNumber&) = default;
};

/// exact_product() before its rounding: the outputs in row-major order, batch after batch.
std::vector<ExactNumber> exact_values(const Operands& operands, const Execution& execution = {});
std::vector<ExactNumber> exact_values(const Unit& unit, const Operands& operands,
                                      const Schedule& schedule = {}, Against baseline = Against::given,
                                      const Execution& execution = {});

/// The nearest number with a significand of that many bits. A tie goes to the even one.
ExactNumber round_to_precision(const ExactNumber& x, int bits);

/// The errors e = d - x of a result d, where x is exact and s is the sum of the magnitudes of x's terms. Each
/// e is found exactly, then rounded. Outputs where d or x is not finite are only counted; if there are no
/// others, the figures are NaN.
struct Errors {
  Index outputs = 0;
  Index correctly_rounded = 0;  ///< d is x rounded to nearest even, but for the sign of zero or a NaN's bits.
  Index overflowed = 0;         ///< x is finite, and d is not.

  /// |e| in units of the last place of x in d's format. Cancellation makes the largest, and so the mean,
  /// huge.
  double median_ulps = 0;
  double mean_ulps = 0;
  double max_ulps = 0;

  double mean_absolute = 0;
  double max_absolute = 0;
  double normwise = 0;       ///< ||e|| / ||x||, in the Frobenius norm.
  double componentwise = 0;  ///< The largest |e| / s.
  Position worst = {};       ///< Where that is.

  double bias = 0;            ///< sum(e) / sum(|x|): negative if results tend toward -infinity.
  double magnitude_bias = 0;  ///< sum(e * sign(x)) / sum(|x|): negative if they tend toward zero.

  double condition = 0;      ///< ||s|| / ||x||: how much cancellation magnifies a rounding error.
  double max_condition = 0;  ///< The largest s / |x|.

  friend bool operator==(const Errors&, const Errors&) = default;
};

/// The errors of any result `d` for these arguments of matmul(), be it a GPU's. It may be in any format.
Errors measure_errors(const MatrixView& d, const Unit& unit, const Operands& operands,
                      const Schedule& schedule = {}, Against baseline = Against::given,
                      const Execution& execution = {});

/// The errors of `d` as a result for A * B + C.
Errors measure_errors(const MatrixView& d, const Operands& operands, const Execution& execution = {});

/// What one kind of step adds to the errors of the traced outputs.
struct StepShare {
  std::string step;
  double share =
      0;  ///< Its part of the sum of all steps' magnitudes, each taken per output. The parts add up to 1.
  double bias = 0;  ///< Its part of the traced outputs' Errors::magnitude_bias.

  friend bool operator==(const StepShare&, const StepShare&) = default;
};

struct Accuracy {
  Errors errors;  ///< Over every output. All that follows is over the traced ones.
  Index traced = 0;
  std::vector<StepShare> steps;
  Index terms = 0;      ///< Non-zero products.
  Index absorbed = 0;   ///< Non-zero terms that alignment or an addition dropped whole.
  Index flushed = 0;    ///< Non-zero values that became zero by underflow or by the flushing of subnormals.
  Index overflows = 0;  ///< Steps that took a finite value beyond their format's range.

  friend bool operator==(const Accuracy&, const Accuracy&) = default;
};

struct Sampling {
  Against baseline = Against::given;
  Index traces = 256;      ///< How many outputs are followed step by step; all, if there are no more.
  std::uint64_t seed = 0;  ///< Chooses them.

  friend bool operator==(const Sampling&, const Sampling&) = default;
};

/// Runs matmul(), and accounts for its errors.
Accuracy analyse(const Unit& unit, const Operands& operands, const Schedule& schedule = {},
                 const Sampling& sampling = {}, const Execution& execution = {});

/// The exact value, such as "-0x1.8p+3".
std::string to_string(const ExactNumber& x);
std::string to_string(const Errors& errors);
std::string to_string(const StepShare& share);
std::string to_string(const Accuracy& accuracy);

}  // namespace tcnum
