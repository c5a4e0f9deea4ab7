// The pass ahead of the products, on 16-bit lanes: each group's largest tag, and how many of its products are
// negative.

/// What alignment must know of a few consecutive groups of products, for every cell.
class TagScan {
 public:
  static constexpr int capacity = 8;
  static_assert(capacity >= max_groups);

  /// Every c that the sums start from is a multiple of 2^grain.
  TagScan(const Job& job, int grain = no_exponent)
      : job_(job),
        // A phantom tag is below every real one, so it does no harm if it cuts nothing from those c.
        paired_(job.recipe.pairs_tags() && job.a.range.fits_bytes() && job.b.range.fits_bytes() &&
                phantom_tag() <= grain) {}

  /// Scans the chunk's next `groups` groups, which then go by the numbers from 0.
  HWY_NOINLINE void advance(int groups) {
    const int rows = job_.a.rows;
    if (rows == panel_rows) {
      scan_rows<panel_rows>(0, groups);
    } else {
      for (int row = 0; row < rows; ++row) scan_rows<1>(row, groups);
    }
    groups_done_ += groups;
  }

  /// A number in the binade of the largest tag, or of the recipe's floor. Each 64 bits of a row hold a tag
  /// for each of its cells, and loading from the right offset puts the cell's own on top, for nothing; the
  /// others fill the fraction.
  HWY_INLINE Doubles in_top_binade(int group, const Cell& cell) const {
    return hn::BitCast(df, hn::LoadU(di16, tags_ + row_at(group, cell.row) + cell.vector - 3));
  }

  /// An anchor(), raised by one of its steps for each negative product. Needs a recipe that counts them. They
  /// lie as the tags do, and are loaded into the anchor's last bits.
  HWY_INLINE Doubles plus_negatives(Doubles factor, int group, const Cell& cell) const {
    const Words counts = hn::LoadU(di16, negatives_ + row_at(group, cell.row) + cell.vector);
    return hn::OrAnd(factor, hn::BitCast(df, counts), splat_bits(0xFFFF));
  }

 private:
  static constexpr Index row_at(Index group, Index row) {
    return (group * panel_rows + row + 1) * panel_columns;
  }

  static HWY_INLINE Words tag_word(int tag) {
    return hn::Set(di16, static_cast<std::int16_t>((tag + f64.bias) * (1 << word_shift)));
  }

  /// From tags in bytes, products that are all zero may come out as high as this.
  int phantom_tag() const { return job_.a.range.most + job_.b.range.most - 127; }

  template <int rows>
  HWY_INLINE void scan_rows(int row, int groups) {
    const Words floor = tag_word(job_.recipe.tag_floor);
    if (paired_) {
      const hn::Repartition<std::uint8_t, decltype(df)> du8;
      const Words base = tag_word(phantom_tag() - 127);
      find_tags<rows>(
          row, groups, job_.a.tag_pairs, job_.b.tag_pairs, job_.recipe.group / 2, du8,
          [=](auto pairs) TCNUM_LANES {
            const auto on_top = hn::Max(pairs, hn::BitCast(du8, hn::ShiftLeft<8>(hn::BitCast(du16, pairs))));
            return hn::Max(
                floor, base + hn::BitCast(di16, hn::ShiftRight<8 - word_shift>(hn::BitCast(du16, on_top))));
          });
    } else {
      find_tags<rows>(row, groups, job_.a.tags, job_.b.tags, job_.recipe.group, di16,
                      [=](Words largest) TCNUM_LANES { return hn::Max(floor, largest); });
    }
    if (job_.recipe.counts_negatives()) count_negatives<rows>(row, groups);
  }

  /// The largest sum of A's and B's tags over each group's `steps`, in lanes of `d`, which `to_words` makes
  /// tags of.
  template <int rows, int depth, class D, class ToWords>
  HWY_INLINE void find_tags(int row, int groups, const std::uint32_t (&a_tags)[panel_rows][depth],
                            const std::uint16_t* b_tags, int steps, D d, ToWords to_words) {
    const std::uint32_t* a = a_tags[row] + groups_done_ * steps;
    const std::uint16_t* b = b_tags + groups_done_ * steps * panel_columns;
    const auto sum = [&](int i) TCNUM_LANES {
      return hn::BitCast(d, hn::Load(du16, b)) + hn::BitCast(d, hn::Set(du32, a[i * depth]));
    };
    for (int group = 0; group < groups; ++group) {
      const std::uint32_t* const end = a + steps;
      hn::Vec<D> largest[rows];
      unrolled<rows>([&](int i) TCNUM_LANES { largest[i] = sum(i); });
      while (b += panel_columns, ++a < end) {
        unrolled<rows>([&](int i) TCNUM_LANES { largest[i] = hn::Max(largest[i], sum(i)); });
      }
      unrolled<rows>(
          [&](int i) TCNUM_LANES { hn::Store(to_words(largest[i]), di16, tags_ + row_at(group, row + i)); });
    }
  }

  template <int rows>
  HWY_INLINE void count_negatives(int row, int groups) {
    const int words = job_.recipe.sign_words();
    const std::uint16_t* b = job_.b.signs + groups_done_ * words * panel_columns;
    const auto* a = job_.a.signs + groups_done_ * words;
    const auto count = [&](int i) TCNUM_LANES {
      const auto differing = hn::Xor(hn::Load(du16, b), hn::BitCast(du16, hn::Set(du32, (*a)[row + i])));
      return hn::BitCast(di16, hn::PopulationCount(differing));
    };
    for (int group = 0; group < groups; ++group) {
      const auto* const end = a + words;
      Words counts[rows];
      unrolled<rows>([&](int i) TCNUM_LANES { counts[i] = count(i); });
      while (b += panel_columns, ++a < end) {
        unrolled<rows>([&](int i) TCNUM_LANES { counts[i] += count(i); });
      }
      unrolled<rows>([&](int i)
                         TCNUM_LANES { hn::Store(counts[i], di16, negatives_ + row_at(group, row + i)); });
    }
  }

  const Job& job_;
  bool paired_;
  int groups_done_ = 0;
  // With a spare row at each end, for the loads that reach past their own.
  alignas(64) std::int16_t tags_[(capacity * panel_rows + 2) * panel_columns];
  alignas(64) std::int16_t negatives_[(capacity * panel_rows + 2) * panel_columns];
};

/// Scans the whole job and takes `c` through it with chain_blocks(), a stretch at a time, so that B's
/// values and the scan stay in the first-level cache.
template <class Start, class Finish, class Round>
HWY_INLINE void scan_and_chain(const Job& job, TagScan& scan, Cells& c, Start start, Finish finish,
                               Round round) {
  const int span = job.recipe.span;
  const int stretch = std::clamp(64 / span, 1, TagScan::capacity);
  for (int first = 0, left = job.depth / span; left > 0; first += stretch * span, left -= stretch) {
    const int blocks = std::min(stretch, left);
    scan.advance(blocks);
    prefetch_ahead(job, first, first + blocks * span);
    chain_blocks(job, first, blocks, c, start, finish, round);
  }
}
