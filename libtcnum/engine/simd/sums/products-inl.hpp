// The loops that add up products.
//
// A *cell* is one vector of outputs. A job's cells are numbered row after row.
#if defined(TCNUM_PRODUCTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TCNUM_PRODUCTS_INL
#undef TCNUM_PRODUCTS_INL
#else
#define TCNUM_PRODUCTS_INL
#endif

#include <type_traits>

#include "engine/simd/lanes/prefetch-inl.hpp"

#if TCNUM_HAS_KERNELS
HWY_BEFORE_NAMESPACE();
namespace tcnum::detail::simd::HWY_NAMESPACE {

constexpr int max_cells = panel_rows * panel_vectors;

struct Cell {
  int row;
  int vector;
  int index;
};

/// A vector for each cell. In 32 bits a row has two cells, whatever the job's width.
template <class T>
struct CellsOf {
  static constexpr int width = sizeof(Doubles) / sizeof(T);             ///< The lanes of a cell.
  static constexpr int vectors = panel_columns / width;                 ///< In a full row.
  static constexpr int rows = register_rows * panel_vectors / vectors;  ///< As many as the registers hold.

  alignas(64) T data[panel_rows * panel_columns];

  HWY_INLINE Vector<T> operator[](int index) const { return hn::Load(lanes_of<T>, data + index * width); }
  HWY_INLINE void set(int index, Vector<T> x) { hn::Store(x, lanes_of<T>, data + index * width); }
};

using Cells = CellsOf<double>;

inline int cell_count(const Job& job) { return job.a.rows * job.b.vectors; }

template <class Action>
HWY_INLINE void for_each_cell(const Job& job, Action action) {
  const int rows = job.a.rows;
  const int vectors = job.b.vectors;
  for (int row = 0, index = 0; row < rows; ++row) {
    for (int vector = 0; vector < vectors; ++vector) action(Cell{row, vector, index++});
  }
}

/// One k, for a few rows of a few vectors.
template <int rows, int vectors>
HWY_INLINE void multiply_add(const double* a, const double* b, Doubles (&sums)[rows * vectors]) {
  unrolled<rows * vectors>([&](int i) TCNUM_LANES {
    sums[i] = hn::MulAdd(splat(a[i / vectors * max_depth]), load(b + i % vectors * lanes), sums[i]);
  });
}

/// Adds the products of 16-bit pairs.
HWY_INLINE Integers add_pairs(Integers a, Integers b, Integers sum) {
  Integers other = hn::Zero(di32);
  const Integers some =
      hn::ReorderWidenMulAccumulate(di32, hn::BitCast(di16, a), hn::BitCast(di16, b), hn::Zero(di32), other);
  return sum + hn::RearrangeToOddPlusEven(some, other);
}

/// The same on the panels' narrow copies, as floats or as pairs of integers.
template <int rows, int vectors, class V>
HWY_INLINE void multiply_add(const std::uint32_t* a, const std::uint32_t* b, V (&sums)[rows * vectors]) {
  unrolled<rows * vectors>([&](int i) TCNUM_LANES {
    const V x = hn::BitCast(hn::DFromV<V>(), hn::Set(du32, a[i / vectors * max_depth]));
    const V y = hn::BitCast(hn::DFromV<V>(), hn::Load(du32, b + i % vectors * float_lanes));
    if constexpr (std::is_same_v<V, Floats>) {
      sums[i] = hn::MulAdd(x, y, sums[i]);
    } else {
      sums[i] = add_pairs(x, y, sums[i]);
    }
  });
}

template <int rows, int vectors, class Start, class Finish>
HWY_INLINE void add_products_in_registers(const Job& job, int row, int vector, int first, int count,
                                          Start start, Finish finish) {
  const int width = vectors == panel_vectors ? panel_vectors : job.b.vectors;
  const auto cell = [&](int i) {
    return Cell{row + i / vectors, vector + i % vectors, (row + i / vectors) * width + vector + i % vectors};
  };
  const double* a = job.a.values[row] + first;
  const double* b = job.b.values + (first * width + vector) * lanes;
  Doubles sums[rows * vectors];
  unrolled<rows * vectors>([&](int i) TCNUM_LANES { sums[i] = start(cell(i)); });
  for (; count > 0; --count, ++a, b += width * lanes) multiply_add<rows, vectors>(a, b, sums);
  unrolled<rows * vectors>([&](int i) TCNUM_LANES { finish(cell(i), sums[i]); });
}

/// For each cell, adds `count` products from packed k `first` to `start(cell)`, one rounded addition for
/// each, and calls `finish(cell, sum)`.
template <class Start, class Finish>
HWY_INLINE void add_products(const Job& job, int first, int count, Start start, Finish finish) {
  const int rows = job.a.rows;
  const int vectors = job.b.vectors;
  int row = 0;
  if (vectors == panel_vectors) {
    for (; row + register_rows <= rows; row += register_rows) {
      add_products_in_registers<register_rows, panel_vectors>(job, row, 0, first, count, start, finish);
    }
    for (; row < rows; ++row)
      add_products_in_registers<1, panel_vectors>(job, row, 0, first, count, start, finish);
    return;
  }
  for (int vector = 0; vector < vectors; ++vector) {
    if (rows == panel_rows) {
      add_products_in_registers<panel_rows, 1>(job, 0, vector, first, count, start, finish);
      continue;
    }
    for (row = 0; row < rows; ++row)
      add_products_in_registers<1, 1>(job, row, vector, first, count, start, finish);
  }
}

/// add_products() in place, compiled once for the kernels that can afford a trip through memory.
HWY_NOINLINE inline void add_products(const Job& job, int first, int count, Cells& sums) {
  add_products(
      job, first, count, [&](const Cell& cell) TCNUM_LANES { return sums[cell.index]; },
      [&](const Cell& cell, Doubles sum) TCNUM_LANES { sums.set(cell.index, sum); });
}

/// The plain sum of `count` products, which keeps the sign of a lone zero.
HWY_NOINLINE inline void sum_products(const Job& job, int first, int count, Cells& sums) {
  add_products(
      job, first, count, [](const Cell& /*unused*/) TCNUM_LANES { return splat(-0.0); },
      [&](const Cell& cell, Doubles sum) TCNUM_LANES { sums.set(cell.index, sum); });
}

/// The exact product at packed k.
HWY_INLINE Doubles product(const Job& job, const Cell& cell, int k) {
  return splat(job.a.values[cell.row][k]) * load(job.b.values + (k * job.b.vectors + cell.vector) * lanes);
}

}  // namespace tcnum::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
