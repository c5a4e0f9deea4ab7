#pragma once

#include "ptx/syntax/syntax.hpp"
#include "ptx/syntax/tokens.hpp"

namespace tcnum::ptx::detail {

/// An operand, or the value of a variable. Constant expressions are evaluated.
Term parse_term(Tokens& tokens);

/// A constant expression of integers.
std::uint64_t parse_count(Tokens& tokens);

}  // namespace tcnum::ptx::detail
