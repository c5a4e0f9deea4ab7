// Units and schedules to test with.
#pragma once

#include <string>
#include <vector>

#include "helpers/random.hpp"
#include "tcnum/schedule.hpp"
#include "tcnum/unit.hpp"

namespace tcnum::test {

/// The six that are not stochastic.
inline constexpr Rounding fixed_roundings[] = {Rounding::rne, Rounding::rna, Rounding::rz,
                                               Rounding::ru,  Rounding::rd,  Rounding::odd};

/// One of each alternative, with its default fields.
inline constexpr Summation ways_of_summing[] = {Fused{},    Grouped{},    Interleaved{},
                                                Staged{},   Windowed{},   Complemented{},
                                                Pairwise{}, Sequential{}, Exact{}};

struct NamedUnit {
  std::string name;  ///< Letters, digits and underscores, so that it can name a test.
  Unit unit;
};

/// Each distinct unit of the catalog, disputed readings included, under the name of its first row.
const std::vector<NamedUnit>& catalog_units();

/// A signed floating-point format of 4 to `most_bits` bits, padding aside: a named one, or any layout.
Format random_format(Random& random, int most_bits = 64);

/// A valid unit that sums as `way` does, with every field drawn from its whole range. It may be sparse or
/// block-scaled. No rounding is stochastic.
Unit random_unit(Random& random, const Summation& way);

/// A unit of the catalog that sums as `way` does, with operands of 16 bits or fewer or tf32, and one to three
/// of its fields changed a little: what a researcher would try.
Unit random_variant(Random& random, const Summation& way);

/// A valid integer unit.
Unit random_integer_unit(Random& random);

/// A valid schedule for `unit` and this K, with no stochastic rounding.
Schedule random_schedule(Random& random, const Unit& unit, Index k);
/// The same, but it may leave out products, so no error bound holds for it.
Schedule random_faulty_schedule(Random& random, const Unit& unit, Index k);

/// Whether both operands have 16 bits or fewer, or are tf32.
bool has_narrow_operands(const Unit& unit);

}  // namespace tcnum::test
