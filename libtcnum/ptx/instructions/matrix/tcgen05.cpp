// tcgen05's asynchronous operations: mma, cp and commit. One thread issues each. Its work is done at once,
// but counts as going on until a commit's barrier is waited for.
#include <cmath>

#include "ptx/instructions/async/mbarrier.hpp"
#include "ptx/instructions/matrix/layout.hpp"
#include "ptx/instructions/matrix/rows.hpp"
#include "ptx/instructions/matrix/tcgen05_form.hpp"
#include "ptx/instructions/matrix/tensor_memory.hpp"

namespace tcnum::ptx::detail {
namespace {

using Use = TensorMemory::Use;

struct Tcgen05Queue {
  std::optional<Epoch> epoch;
};

/// Of the warp's operations since its last commit.
Epoch& tcgen05_epoch(Warp& warp) {
  std::optional<Epoch>& epoch = warp.part<Tcgen05Queue>().epoch;
  if (!epoch) epoch = Epoch{warp.cluster.new_agent()};
  return *epoch;
}

/// One thread's operation.
struct Issue {
  Warp& warp;
  const Step& step;
  int lane;
  Accessor by{warp.clock, tcgen05_epoch(warp), warp.origin()};

  template <class T>
  T value(std::size_t operand) const {
    return warp.read<T>(step[operand])[lane];
  }

  /// The n-th of the blocks that it serves.
  Block& block(int n, int blocks) const {
    const int rank = warp.block.rank / blocks * blocks + n;
    if (rank >= std::ssize(warp.cluster.blocks))
      fault(FaultKind::misuse, "needs a pair of blocks in a cluster");
    return warp.cluster.blocks[rank];
  }
  std::span<std::byte> bytes(Block& of, const TensorAddress& first, std::size_t count, Use use) const {
    return std::as_writable_bytes(
        of.part<TensorMemory>().for_queue(first, static_cast<int>(count / 4), use, by.epoch));
  }
};

void emit_for_each_thread(Decoder& in, std::vector<Operand> operands,
                          std::function<void(const Issue&)> body) {
  in.emit(std::move(operands), [body = std::move(body)](Warp& warp, const Step& step) {
    for_each_lane(warp.active, [&](int lane) {
      warp.culprit = lane;
      body({warp, step, lane});
    });
  });
}

/// An address of tensor memory among the operands.
struct ColumnOperand {
  std::size_t index = 0;
  std::uint64_t offset = 0;

  TensorAddress of(const Issue& issue) const {
    return TensorAddress::of(addresses_of(issue.warp, issue.step[index], offset)[issue.lane]);
  }
};

ColumnOperand take_column_operand(Decoder& in, std::vector<Operand>& operands) {
  const Address address = in.address(Space::shared);
  return {append(operands, {address.base}).first, address.offset};
}

/// Some columns of one block's result. The lanes hold all its rows.
struct ResultPart {
  Block& block;
  int first_lane;
  bool is_spread;  ///< 64 rows lie 16 to each quarter of the lanes.
  int columns;

  int lane(int row) const { return first_lane + (is_spread ? row / 16 * 32 + row % 16 : row); }
};

struct Tcgen05Product {
  std::vector<MatrixUnit> units;
  int blocks = 1;
  ColumnOperand d = {};
  std::optional<ColumnOperand> a_in_tensor_memory = {};
  std::size_t a = 0;
  std::size_t b = 0;
  ColumnOperand metadata = {};
  std::size_t descriptor = 0;
  ColumnOperand a_scale = {};
  ColumnOperand b_scale = {};
  OperandRun disabled_lanes = {};
  std::size_t adds_d = 0;
  int d_shift = 0;  ///< D is first divided by this power of two.

  void operator()(const Issue& issue) const {
    const Tcgen05Form form(issue.value<std::uint32_t>(descriptor), units, blocks);
    if (!form.by->doubt.empty()) issue.warp.remark(Remark::Kind::assumed, form.by->doubt.c_str());
    LargeTiles& room = issue.warp.worker.part<LargeTiles>();

    // Each block of a pair has half of B.
    const SharedMatrix b_matrix = SharedMatrix::of_tcgen05(issue.value<std::uint64_t>(b));
    const int share = form.columns / blocks;
    for (int n = 0; n < blocks; ++n)
      b_matrix.read(issue.block(n, blocks).shared, issue.by, form.b, 0, share,
                    &room.b[form.b.bytes(n * share)]);
    if (form.negates_b)
      negate_tile(std::span(room.b).first(form.b.bytes(form.columns)), form.b.format, form.elements_per_byte);

    // A dense pair of 64 rows each keeps the second half of the columns in the second half of the lanes.
    const int parts = form.rows == 64 && blocks == 2 && !form.by->row->is_sparse() ? 2 : 1;
    for (int n = 0; n < blocks; ++n) {
      for (int half = 0; half < parts; ++half) {
        const ResultPart part{issue.block(n, blocks), half * 64, form.rows == 64 && parts == 1,
                              form.columns / parts};
        OperandTiles tiles{read_a(issue, form, part, room),
                           form.b.view(&room.b[form.b.bytes(half * part.columns)], part.columns)};
        if (form.by->row->is_sparse()) tiles.metadata = read_metadata(issue, form, part, room);
        if (form.by->row->model.scaling) read_scales(issue, form, part, room, tiles);
        accumulate(issue, form, part, tiles, room.sums.data());
      }
    }
  }

  MatrixView read_a(const Issue& issue, const Tcgen05Form& form, const ResultPart& part,
                    LargeTiles& room) const {
    if (!a_in_tensor_memory) {
      SharedMatrix::of_tcgen05(issue.value<std::uint64_t>(a))
          .read(part.block.shared, issue.by, form.a, 0, form.rows, room.a.data());
    } else {
      if (form.a.is_transposed) fault(FaultKind::misuse, "cannot transpose an A that is in tensor memory");
      const TensorAddress start = a_in_tensor_memory->of(issue);
      for (int row = 0; row < form.rows; ++row)
        std::ranges::copy(issue.bytes(part.block, start.on(part.lane(row), 0), form.a.bytes(1), Use::read),
                          &room.a[form.a.bytes(row)]);
    }
    if (form.negates_a)
      negate_tile(std::span(room.a).first(form.a.bytes(form.rows)), form.a.format, form.elements_per_byte);
    return form.a.view(room.a.data(), form.rows);
  }

  /// Elements of a byte have two words in their row's lane. Wider ones have half a word in each of two lanes.
  MatrixView read_metadata(const Issue& issue, const Tcgen05Form& form, const ResultPart& part,
                           LargeTiles& room) const {
    const TensorAddress start = metadata.of(issue).on(0, form.metadata_column);
    const bool has_own_lane = form.a.format.bytes() == 1;
    std::byte* to = room.metadata.data();
    for (int row = 0; row < form.rows; ++row) {
      const int lane = part.lane(row);
      if (has_own_lane) {
        to = std::ranges::copy(issue.bytes(part.block, start.on(lane, 0), 8, Use::read), to).out;
        continue;
      }
      for (const int holder : {lane & ~8, lane | 8})
        to = std::copy_n(
            &issue.bytes(part.block, start.on(holder, 0), 4, Use::read)[lane / 8 % 2 * std::size_t{2}], 2,
            to);
    }
    return view(room.metadata.data(), form.rows, has_own_lane ? 8 : 4, u8);
  }

  /// Each 32 lines have a column, which every quarter of the lanes repeats.
  void read_scales(const Issue& issue, const Tcgen05Form& form, const ResultPart& part, LargeTiles& room,
                   OperandTiles& tiles) const {
    const Scaling scaling = form.by->row->model.scaling.value_or(Scaling{});
    const int count = form.by->row->k / scaling.block;
    const auto read = [&](const ColumnOperand& operand, int lines, int byte, std::byte* to) {
      const TensorAddress start = operand.of(issue).on(part.first_lane, 0);
      for (int line = 0; line < lines; ++line)
        std::copy_n(&issue.bytes(part.block, start.on(line % 32, line / 32), 4, Use::read)[byte], count,
                    to + Index{line} * count);
      return view(to, lines, count, scaling.format);
    };
    tiles.a_scale = read(a_scale, form.rows, form.a_scale_byte, room.a_scale.data());
    tiles.b_scale = read(b_scale, part.columns, form.b_scale_byte, room.b_scale.data());
  }

  void accumulate(const Issue& issue, const Tcgen05Form& form, const ResultPart& part,
                  const OperandTiles& tiles, double* sums) const {
    // Each element has a word, so one of f16 is padded above.
    const Format& format = form.by->row->model.accumulation.format;
    const TensorAddress start = d.of(issue);
    const auto words_of = [&](int row) {
      return issue.bytes(part.block, start.on(part.lane(row), 0), std::size_t{4} * part.columns, Use::write)
          .data();
    };
    const Index size = Index{form.rows} * part.columns;
    if (issue.value<bool>(adds_d)) {
      for (int row = 0; row < form.rows; ++row)
        widen_sums(format, words_of(row), part.columns, sums + Index{row} * part.columns, 4);
      for (Index n = 0; d_shift > 0 && n < size; ++n)
        sums[n] = to_double(format, from_double(format, std::ldexp(sums[n], -d_shift)));
    } else {
      std::fill_n(sums, size, 0.0);
    }
    multiply_tiles(issue.warp, *form.by, tiles, sums);
    for (int row = 0; row < form.rows; ++row) {
      const int lane = part.block.rank % blocks * TensorMemory::lanes + start.lane + part.lane(row);
      std::byte* const words = words_of(row);
      if (disabled_lanes.count > 0 &&
          (issue.value<std::uint32_t>(disabled_lanes.first + lane / 32) >> lane % 32 & 1) != 0)
        continue;
      narrow_sums(sums + Index{row} * part.columns, part.columns, format, words, 4);
    }
  }
};

void decode_tcgen05_product(Decoder& in) {
  Tcgen05Product product{.units = {}, .blocks = take_block_count(in)};
  if (in.take("ws") || in.take("ashift")) in.refuse("is not supported with .ws or .ashift");
  for (const Instruction* row : take_rows(in)) product.units.emplace_back(*row, in.target);
  if (std::ranges::none_of(product.units, [](const MatrixUnit& each) { return each.unit != nullptr; }))
    in.refuse(product.units.front().misfit());
  const Instruction& kind = *product.units.front().row;

  std::vector<Operand> operands;
  const auto take = [&](Type type) { return append(operands, {in.source(type)}).first; };
  product.d = take_column_operand(in, operands);
  if (in.peek().kind == Term::Kind::address) {
    product.a_in_tensor_memory = take_column_operand(in, operands);
  } else {
    product.a = take(Type::b64);
  }
  product.b = take(Type::b64);
  if (kind.is_sparse()) product.metadata = take_column_operand(in, operands);
  product.descriptor = take(Type::b32);
  if (kind.model.scaling) {
    product.a_scale = take_column_operand(in, operands);
    product.b_scale = take_column_operand(in, operands);
  } else if (in.peek().kind == Term::Kind::list) {
    product.disabled_lanes = append(operands, in.sources(Type::b32, std::size_t{4} * product.blocks));
  }
  product.adds_d = take(Type::pred);
  if (in.has_operand() && kind.model.a.bytes() > 1) product.d_shift = take_selector(in, "a scale of D", 16);
  emit_for_each_thread(in, std::move(operands), std::move(product));
}

/// Some rows of shared memory, and for each quarter of the lanes, which 32 of them it receives.
struct TensorCopyShape {
  std::string_view name;
  std::string_view multicast;
  int row_bytes;
  std::array<int, 4> sources;
};

constexpr TensorCopyShape tensor_copy_shapes[] = {
    {"128x256b", "", 32, {0, 1, 2, 3}},
    {"128x128b", "", 16, {0, 1, 2, 3}},
    {"64x128b", "warpx2::02_13", 16, {0, 1, 0, 1}},
    {"64x128b", "warpx2::01_23", 16, {0, 0, 1, 1}},
    {"32x128b", "warpx4", 16, {0, 0, 0, 0}},
};

void decode_tcgen05_copy(Decoder& in) {
  const int blocks = take_block_count(in);
  const TensorCopyShape* shape = std::ranges::find_if(tensor_copy_shapes, [&](const TensorCopyShape& each) {
    return in.operation().has(each.name) && (each.multicast.empty() || in.take(each.multicast)) &&
           in.take(each.name);
  });
  if (shape == std::end(tensor_copy_shapes)) in.refuse("is not supported in this shape");
  SharedMatrix::Request request{u8, shape->row_bytes};
  if (in.take("b8x16")) {
    request.format = in.take("b4x16_p64") ? e2m1 : e3m2;
    if (request.format != e2m1 && !in.take("b6x16_p32")) in.refuse("needs the format of its source");
    request.packed_bits = request.format.bits();
  }
  std::vector<Operand> operands;
  const ColumnOperand to = take_column_operand(in, operands);
  operands.push_back(in.source(Type::b64));

  emit_for_each_thread(in, std::move(operands), [=](const Issue& issue) {
    const SharedMatrix source = SharedMatrix::of_tcgen05(issue.value<std::uint64_t>(1));
    for (int n = 0; n < blocks; ++n) {
      Block& block = issue.block(n, blocks);
      for (int lane = 0; lane < TensorMemory::lanes; ++lane) {
        source.read(block.shared, issue.by, request, shape->sources[lane / 32] * 32 + lane % 32, 1,
                    issue.bytes(block, to.of(issue).on(lane, 0), request.bytes(1), Use::write).data());
      }
    }
  });
}

void decode_tcgen05_commit(Decoder& in) {
  take_block_count(in);
  if (!in.take("mbarrier::arrive::one")) in.refuse("needs .mbarrier::arrive::one");
  const bool multicasts = in.take("multicast::cluster");
  // Only the low word of a generic address counts. Triton gives a shared one in its place.
  in.take_space();
  constexpr Space space = Space::shared_cluster;
  in.take_type({Type::b64});
  const Address address = in.address(space);
  std::vector<Operand> operands{address.base};
  if (multicasts) operands.push_back(in.source(Type::b16));

  emit_for_each_thread(in, std::move(operands), [=, offset = address.offset](const Issue& issue) {
    Warp& warp = issue.warp;
    const auto place = shared_place(warp, space, addresses_of(warp, issue.step[0], offset)[issue.lane], 8);
    const auto signal = [&](const auto& at) {
      Mbarrier& barrier = Mbarrier::at(warp, at);
      barrier.carry(issue.by.epoch);
      barrier.arrive(warp);
    };
    if (multicasts) {
      for_each_lane(issue.value<std::uint16_t>(1), [&](int rank) { signal(place.in_block(rank)); });
    } else {
      signal(place);
    }
    ++tcgen05_epoch(warp).time;
  });
}

}  // namespace

Rows tcgen05_rows() {
  return {{"tcgen05.mma", decode_tcgen05_product},
          {"tcgen05.cp", decode_tcgen05_copy},
          {"tcgen05.commit", decode_tcgen05_commit}};
}

}  // namespace tcnum::ptx::detail
