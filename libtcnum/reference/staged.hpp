// The staged way of summing, which the CUDA kernels share with the CPU.
#pragma once

#include "reference/datapath.hpp"

namespace tcnum::detail {

/// Cuts a sum of several products toward -infinity.
TCNUM_PORTABLE Number floor_sum(Datapath& path, const Number& sum, int quantum) {
  return path.align(sum, Event::several, quantum, Rounding::rd);
}

/// Of `count` finite terms and c. `term_at(i)` is asked for each term twice.
template <class TermAt>
TCNUM_PORTABLE Number staged_sum(Datapath& path, const Staged& staged, int count, TermAt term_at,
                                 const Number& c) {
  const int groups = count / staged.group_size;
  Number products{};
  int top = no_exponent;
  for (int g = 0; g < groups; ++g) {
    const int first = staged.strided_groups ? g : g * staged.group_size;
    const int step = staged.strided_groups ? groups : 1;
    int group_top = no_exponent;
    for (int i = 0; i < staged.group_size; ++i)
      group_top = std::max(group_top, term_at(first + i * step).tag);
    GridSum sum(group_top - staged.product_bits);
    for (int i = 0; i < staged.group_size; ++i) {
      const Term& term = term_at(first + i * step);
      sum.add(path.align(term.value, term.k, group_top - staged.product_bits, staged.product_rounding));
    }
    top = std::max(top, group_top);
    GridSum merged(top - staged.merge_bits);
    if (g > 0) merged.add(floor_sum(path, products, top - staged.merge_bits));
    merged.add(floor_sum(path, sum.value(), top - staged.merge_bits));
    products = merged.value();
  }

  const int c_tag = tag(c, path.accumulator());
  top = std::max(top, c_tag);
  const int c_quantum = top - staged.addend_bits;
  const bool dropped = staged.addend_cutoff && top - c_tag > *staged.addend_cutoff;
  GridSum total(top - std::max(staged.sum_bits, staged.addend_bits));
  total.add(floor_sum(path, products, top - staged.sum_bits));
  total.add(dropped ? path.report(Step::align, Event::addend, c, Number{}, c_quantum)
                    : path.align(c, Event::addend, c_quantum, Rounding::rd));
  if (!staged.normalised_bits) return total.value();
  return floor_sum(path, total.value(), tag(total.value(), path.accumulator()) - *staged.normalised_bits);
}

}  // namespace tcnum::detail
