// wgmma. The four warps of a warpgroup meet at each product, and the last to come computes it for all. Its
// results are there at once, as ptxas makes any use of them wait. Its reads of shared memory count as going
// on until a wait covers them.
#include <charconv>
#include <utility>

#include "ptx/instructions/matrix/shared_matrix.hpp"
#include "ptx/instructions/matrix/warp_product.hpp"

namespace tcnum::ptx::detail {
namespace {

constexpr int warpgroup_warps = 4;
constexpr int warpgroup_rows = 64;
constexpr int rows_of_warp = warpgroup_rows / warpgroup_warps;

struct Warpgroup {
  const Step* step = nullptr;
  unsigned waiting = 0;        ///< A bit for each warp that has come to `step`,
  unsigned served = 0;         ///< and for each whose product another has computed.
  std::optional<Epoch> epoch;  ///< Of the products since the last commit of any of the warps.
};

struct Warpgroups {
  std::array<Warpgroup, 8> all;
};

Warpgroup& warpgroup_of(Warp& warp) {
  return warp.block.part<Warpgroups>().all[warp.index / warpgroup_warps];
}

/// What a warp has not yet waited for. An empty group has no epoch.
struct WgmmaGroups {
  std::optional<Epoch> open;
  std::deque<std::optional<Epoch>> committed;
};

struct Wgmma {
  MatrixUnit by;
  int columns;
  SumLayout d_layout;
  OperandRun d = {};
  OperandRun a = {};
  std::optional<OperandLayout> a_layout = {};  ///< Unset if `a` is a descriptor.
  OperandRun b = {};
  OperandRun metadata = {};
  OperandLayout metadata_layout = {};
  OperandRun adds_d = {};
  SharedMatrix::Request a_request = {};
  SharedMatrix::Request b_request = {};
  bool negates_a = false;
  bool negates_b = false;

  void operator()(Warp& warp, const Step& step) const {
    Warpgroup& group = warpgroup_of(warp);
    const unsigned own = 1U << warp.index % warpgroup_warps;
    if ((group.served & own) != 0) {
      group.served &= ~own;
      return;
    }
    if (Index{warp.index / warpgroup_warps + 1} * warpgroup_warps > std::ssize(warp.block.warps))
      fault(FaultKind::misuse, "needs a warpgroup of four warps, and its block lacks some of them");
    if (group.waiting != 0 && group.step != &step)
      fault(FaultKind::misuse, "runs while another warp of its warpgroup is at a different wgmma");
    group.step = &step;
    group.waiting |= own;
    if (std::popcount(group.waiting) < warpgroup_warps)
      return warp.wait(warp.active, "for the rest of its warpgroup");

    if (!group.epoch) group.epoch = Epoch{warp.cluster.new_agent()};
    compute(warp, step, *group.epoch);
    group.served = std::exchange(group.waiting, 0) & ~own;
    warp.changed();
  }

  void compute(Warp& last, const Step& step, const Epoch& epoch) const {
    LargeTiles& room = last.worker.part<LargeTiles>();
    const auto member = [&](int n) -> Warp& {
      return last.block.warps[last.index / warpgroup_warps * warpgroup_warps + n];
    };
    const auto matrix_at = [&](const OperandRun& descriptor) {
      const auto value = last.first<std::uint64_t>(step[descriptor.first]);
      for (int n = 0; n < warpgroup_warps; ++n) {
        if (member(n).first<std::uint64_t>(step[descriptor.first]) != value)
          fault(FaultKind::misuse, "has a descriptor that differs between the warps of its warpgroup");
      }
      return SharedMatrix::of_wgmma(value);
    };
    const std::span a_tile = std::span(room.a).first(a_request.bytes(warpgroup_rows));
    const std::span b_tile = std::span(room.b).first(b_request.bytes(columns));
    const std::size_t metadata_bytes = metadata_layout.bytes();

    // Each warp reads its own rows of A, and all of B.
    Clock known_to_all = last.clock;
    for (int n = 0; n < warpgroup_warps; ++n) {
      Warp& warp = member(n);
      known_to_all.keep_what_is_in(warp.clock);
      warp.part<WgmmaGroups>().open = epoch;
      std::byte* const rows = a_tile.data() + n * a_tile.size() / warpgroup_warps;
      if (a_layout) {
        a_layout->gather(warp, a.in(step), rows);
      } else {
        matrix_at(a).read(warp.block.shared, {warp.clock, epoch, last.origin()}, a_request, n * rows_of_warp,
                          rows_of_warp, rows);
      }
      if (metadata_bytes > 0)
        metadata_layout.gather(warp, metadata.in(step), &room.metadata[n * metadata_bytes]);
      double* const sums = &room.sums[Index{n} * d_layout.size()];
      if (warp.first<bool>(step[adds_d.first])) {
        d_layout.gather(warp, d.in(step), sums);
      } else {
        std::fill_n(sums, d_layout.size(), 0.0);
      }
    }
    matrix_at(b).read(last.block.shared, {known_to_all, epoch, last.origin()}, b_request, 0, columns,
                      b_tile.data());
    if (negates_a) negate_tile(a_tile, a_request.format);
    if (negates_b) negate_tile(b_tile, b_request.format);

    multiply_tiles(
        last, by,
        {a_request.view(a_tile.data(), warpgroup_rows), b_request.view(b_tile.data(), columns),
         view(room.metadata.data(), warpgroup_rows, static_cast<Index>(metadata_bytes) / rows_of_warp, u8)},
        room.sums.data());
    for (int n = 0; n < warpgroup_warps; ++n)
      d_layout.scatter(&room.sums[Index{n} * d_layout.size()], d.in(step), member(n));
  }
};

int take_wgmma_columns(Decoder& in) {
  const std::string shape = in.take_after("m64n").value_or("");
  int columns = 0;
  std::from_chars(shape.data(), shape.data() + shape.size(), columns);
  if (columns <= 0 || columns > largest_tile.columns || columns % 8 != 0)
    in.refuse("needs an n that is a multiple of 8, up to ", largest_tile.columns);
  return columns;
}

bool take_negation(Decoder& in) {
  const std::int64_t scale = in.immediate();
  if (scale != 1 && scale != -1) in.refuse("can scale an operand only by 1 or -1");
  return scale < 0;
}

void decode_wgmma(Decoder& in) {
  require_between(in, 90, 90);
  const int columns = take_wgmma_columns(in);
  const MatrixUnit by = take_unit(in);
  const Instruction& row = *by.row;
  const Model& model = row.model;
  const Fragments& fragments = fragments_of(row);
  const int repeats = columns / row.n;
  Wgmma product{by, columns, {fragments.d, model.accumulation.format, repeats}};

  std::vector<Operand> operands;
  product.d =
      append(operands, in.results(Type::b32, static_cast<std::size_t>(fragments.d.registers) * repeats));
  std::ranges::transform(operands, operands.begin(), Decoder::as_updated);
  if (in.peek().kind == Term::Kind::list) product.a_layout.emplace(fragments.a, model.a, Side::a);
  product.a = append(
      operands, product.a_layout ? in.sources(Type::b32, fragments.a.registers) : in.sources(Type::b64, 1));
  product.b = append(operands, in.sources(Type::b64, 1));
  if (row.is_sparse()) {
    product.metadata = append(operands, in.sources(Type::b32, 1));
    product.metadata_layout = take_metadata_layout(in, fragments.metadata);
  }
  product.adds_d = append(operands, {in.source(Type::pred)});

  const int length = row.k / fragments.elements_per_byte;
  product.a_request = {model.a, row.is_sparse() ? length / 2 : length};
  product.b_request = {model.b, length};
  if (!model.a.is_integer()) {
    product.negates_a = take_negation(in);
    product.negates_b = take_negation(in);
  }
  if (model.a.bytes() == 2) {
    if (!product.a_layout)
      product.a_request.is_transposed = take_selector(in, "a choice to transpose A", 2) == 1;
    product.b_request.is_transposed = take_selector(in, "a choice to transpose B", 2) == 1;
  }
  emit_for_whole_warp(in, std::move(operands), std::move(product));
}

void decode_wgmma_fence(Decoder& in) {
  require_between(in, 90, 90);
  emit_for_whole_warp(in, {}, [](Warp&, const Step&) {});
}

void decode_wgmma_commit(Decoder& in) {
  require_between(in, 90, 90);
  emit_for_whole_warp(in, {}, [](Warp& warp, const Step&) {
    WgmmaGroups& groups = warp.part<WgmmaGroups>();
    std::optional<Epoch>& epoch = warpgroup_of(warp).epoch;
    if (epoch && groups.open == epoch) ++epoch->time;
    groups.committed.push_back(std::exchange(groups.open, std::nullopt));
  });
}

void decode_wgmma_wait(Decoder& in) {
  require_between(in, 90, 90);
  const std::int64_t pending = in.immediate();
  if (pending < 0) in.refuse("has a count that is out of range");
  emit_for_whole_warp(in, {}, [pending](Warp& warp, const Step&) {
    for (auto& committed = warp.part<WgmmaGroups>().committed; std::ssize(committed) > pending;
         committed.pop_front()) {
      if (const std::optional<Epoch>& epoch = committed.front()) warp.clock.learn(*epoch);
    }
  });
}

}  // namespace

Rows wgmma_rows() {
  return {{"wgmma.mma_async", decode_wgmma},
          {"wgmma.fence", decode_wgmma_fence},
          {"wgmma.commit_group", decode_wgmma_commit},
          {"wgmma.wait_group", decode_wgmma_wait}};
}

}  // namespace tcnum::ptx::detail
