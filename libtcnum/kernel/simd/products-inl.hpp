// The two loops over a block's products: one finds their largest tag, and one adds them up.
//
// A *cell* is one vector of outputs. A job's cells are numbered row after row.

/// With four vectors to a row, as many rows as leave some registers beside the sums.
constexpr int register_rows = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSE4 ? 2 : 4;
constexpr int max_cells = panel_rows * panel_vectors;

struct Cell {
  int row;
  int vector;
  int index;
};

/// A vector for each cell.
struct Cells {
  alignas(64) double data[max_cells * lanes];

  HWY_INLINE Doubles operator[](int index) const { return load(data + index * lanes); }
  HWY_INLINE void set(int index, Doubles x) { store(x, data + index * lanes); }
};

inline int cell_count(const Job& job) { return job.a.rows * job.b.vectors; }

template <class Action>
HWY_INLINE void for_each_cell(const Job& job, Action action) {
  const int rows = job.a.rows;
  const int vectors = job.b.vectors;
  for (int row = 0, index = 0; row < rows; ++row) {
    for (int vector = 0; vector < vectors; ++vector) action(Cell{row, vector, index++});
  }
}

/// Calls `action(i)` for each i below `count`, with no loop, so that arrays indexed by it can stay in
/// registers.
template <int count, class Action>
HWY_INLINE void unrolled(Action action) {
#pragma GCC unroll 16
  for (int i = 0; i < count; ++i) action(i);
}

#ifndef TCNUM_LANES
/// Marks a lambda that must melt into its loop.
#define TCNUM_LANES HWY_ATTR __attribute__((always_inline))
#endif

/// What alignment must know of one group of products, for every cell.
class Survey {
 public:
  /// Finds the largest tag among the group of products from packed k `first`, but at least the recipe's
  /// floor.
  HWY_INLINE void find_tags(const Job& job, int first) {
    int row = 0;
    for (; row + 4 <= job.a.rows; row += 4) find_tags<4>(job, row, first);
    for (; row < job.a.rows; ++row) find_tags<1>(job, row, first);
  }

  /// Counts the negative products of the chunk's `group`-th group, less `offset`.
  HWY_INLINE void count_negatives(const Job& job, int group, int offset) {
    const hn::Half<decltype(di16)> half;
    const int words = job.recipe.sign_words();
    const std::uint16_t* b_signs = job.b.signs + group * words * panel_columns;
    const Words start = hn::Set(di16, static_cast<std::int16_t>(-offset));
    for (int row = 0, rows = job.a.rows; row < rows; ++row) {
      const std::uint32_t* a_signs = job.a.signs[row] + group * words;
      const auto count_word = [&](int word) TCNUM_LANES {
        const auto signs = hn::Xor(hn::BitCast(du16, hn::Set(du32, a_signs[word])),
                                   hn::Load(du16, b_signs + word * panel_columns));
        return hn::BitCast(di16, hn::PopulationCount(signs));
      };
      Words count = start + count_word(0);
      for (int word = 1; word < words; ++word) count += count_word(word);
      hn::Store(count, di16, counts_[row]);
      hn::Store(hn::PromoteTo(di32, hn::LowerHalf(half, count)), di32, negatives_[row]);
      hn::Store(hn::PromoteTo(di32, hn::Load(half, counts_[row] + 2 * lanes)), di32,
                negatives_[row] + 2 * lanes);
    }
  }

  /// A number in the binade of the largest tag. Each 64 bits of a row hold a tag for each of its cells, and
  /// loading from the right offset puts the cell's own on top, for nothing; the others only fill the
  /// fraction.
  HWY_INLINE Doubles in_top_binade(const Cell& cell) const {
    return hn::BitCast(df, hn::LoadU(di16, tags_ + (cell.row + 1) * panel_columns + cell.vector - 3));
  }

  HWY_INLINE Doubles negatives(const Cell& cell) const {
    return hn::PromoteTo(
        df, hn::Load(hn::Rebind<std::int32_t, decltype(df)>(), negatives_[cell.row] + cell.vector * lanes));
  }

 private:
  template <int rows>
  HWY_INLINE void find_tags(const Job& job, int row, int first) {
    Words largest[rows];
    const Words floor =
        hn::Set(di16, static_cast<std::int16_t>((job.recipe.tag_floor + f64.bias) << word_shift));
    unrolled<rows>([&](int i) TCNUM_LANES { largest[i] = floor; });
    const std::uint32_t* a = job.a.tags[row] + first;
    const std::uint16_t* b = job.b.tags + first * panel_columns;
#pragma GCC unroll 2
    for (const std::uint32_t* end = a + job.recipe.group; a < end; ++a, b += panel_columns) {
      const Words b_tags = hn::BitCast(di16, hn::Load(du16, b));
      unrolled<rows>([&](int i) TCNUM_LANES {
        largest[i] = hn::Max(largest[i], b_tags + hn::BitCast(di16, hn::Set(du32, a[i * max_depth])));
      });
    }
    unrolled<rows>([&](int i)
                       TCNUM_LANES { hn::Store(largest[i], di16, tags_ + (row + i + 1) * panel_columns); });
  }

  alignas(64) std::int16_t tags_[(panel_rows + 1) * panel_columns];
  alignas(64) std::int16_t counts_[panel_rows][panel_columns];
  alignas(64) std::int32_t negatives_[panel_rows][panel_columns];
};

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
  const double* const end = a + count;
  do {
    unrolled<rows * vectors>([&](int i) TCNUM_LANES {
      sums[i] = hn::MulAdd(splat(a[i / vectors * max_depth]), load(b + i % vectors * lanes), sums[i]);
    });
    b += width * lanes;
  } while (++a < end);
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
