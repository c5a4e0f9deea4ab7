// An oracle: what the library must compute, stated on exact numbers and without any of the library's code.
//
// It expects valid arguments and draws no random numbers. A product takes a few microseconds.
#pragma once

#include "tcnum/operands.hpp"
#include "tcnum/schedule.hpp"
#include "tcnum/unit.hpp"

namespace tcnum::oracle {

/// What tcnum::convert must return.
Code converted(const Format& from, Code code, const Format& to, const Conversion& how = {});

/// The same for a stochastic rounding that draws this number of `how.random_bits` bits.
Code converted_by_draw(const Format& from, Code code, const Format& to, Conversion how, std::uint64_t draw);

/// What tcnum::matmul must return. A sparse unit needs `a_index`.
Matrix product(const Unit& unit, const Operands& operands, const Schedule& schedule = {});

}  // namespace tcnum::oracle
