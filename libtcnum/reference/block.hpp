// The first and last steps of a block: the products, and the result.
#pragma once

#include "reference/datapath.hpp"

namespace tcnum::detail {

/// The codes that make one product. The scales count only in a block-scaled model.
struct Factors {
  Index k = Event::several;
  Code a = 0;
  Code b = 0;
  Code a_scale = 0;
  Code b_scale = 0;
};

Term make_term(Datapath& path, const Factors& factors);

/// Sums the terms with `c`, whose code is `c_code`, and rounds once.
Code finish_block(Datapath& path, std::span<const Term> terms, const Number& c, Code c_code);

}  // namespace tcnum::detail
