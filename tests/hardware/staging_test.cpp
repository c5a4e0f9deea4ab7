#include "hardware/staging.hpp"

#include <set>

#include "hardware/stand_in.hpp"
#include "support/assertions.hpp"
#include "support/operands.hpp"
#include "tcnum/generate.hpp"

namespace tcnum::test {
namespace {

using detail::Cell;
using detail::Form;
using detail::Role;
using detail::Staging;

/// What a thread holds, register after register.
std::vector<Cell> held_by(const Form& form, Role role, int thread) {
  const detail::Fragment& fragment = form.fragments[role];
  const int width = static_cast<int>(fragment.cells.size()) / fragment.registers / fragment.threads;
  std::vector<Cell> cells;
  for (int i = 0; i < fragment.registers * width; ++i)
    cells.push_back(fragment.cells[(i / width * fragment.threads + thread) * width + i % width]);
  return cells;
}

using Cells = std::vector<Cell>;

// The cells are worked out from the PTX ISA's formulas. Lane 6 is the third of group 1.
TEST(Fragments, AreThoseOfThePtxIsa) {
  const Form half(hopper_f16());
  EXPECT_EQ(held_by(half, detail::role_a, 6),
            (Cells{{1, 4}, {1, 5}, {9, 4}, {9, 5}, {1, 12}, {1, 13}, {9, 12}, {9, 13}}));
  EXPECT_EQ(held_by(half, detail::role_b, 6), (Cells{{4, 1}, {5, 1}, {12, 1}, {13, 1}}));
  EXPECT_EQ(held_by(half, detail::role_c, 6), (Cells{{1, 4}, {1, 5}, {9, 4}, {9, 5}}));

  const Form wide(row_named("H100", "wgmma.m64n8k8.f32.tf32.tf32"));
  EXPECT_EQ(held_by(wide, detail::role_a, 64 + 6), (Cells{{33, 2}, {41, 2}, {33, 6}, {41, 6}}));

  const Form volta(row_named("V100", "mma.m8n8k4.f32.f16.f16.f32"));
  EXPECT_EQ(held_by(volta, detail::role_a, 18), (Cells{{6, 0}, {6, 1}, {6, 2}, {6, 3}}));
  EXPECT_EQ(held_by(volta, detail::role_c, 18),
            (Cells{{4, 2}, {4, 3}, {6, 2}, {6, 3}, {4, 6}, {4, 7}, {6, 6}, {6, 7}}));

  const Form sparse(row_named("H100", "mma.sp.m16n8k64.s32.s8.s8.s32"));
  EXPECT_EQ(held_by(sparse, detail::role_metadata, 7), (Cells{{9, 4}, {9, 5}, {9, 6}, {9, 7}}));

  const Form scaled(find_instruction("RTX 5090", Query{.a = e2m1, .scale = ue4m3}));
  EXPECT_EQ(held_by(scaled, detail::role_a_scale, 5), (Cells{{9, 0}, {9, 1}, {9, 2}, {9, 3}}));
  EXPECT_EQ(held_by(scaled, detail::role_b_scale, 4), (Cells{{0, 1}, {1, 1}, {2, 1}, {3, 1}}));
}

/// Does a warp's work on the bytes of a launch: it knows the operands only as its registers hold them.
class StandInWarp {
 public:
  StandInWarp(const Form& form, Staging& staging) : form_(form), row_(form.row), staging_(staging) {}

  void run(const Position& tile) {
    const Shape& tiles = staging_.tiles();
    const Index row = tile.batch * tiles.rows + tile.row;
    const Index column = tile.batch * tiles.columns + tile.column;
    const Index both = row * tiles.columns + tile.column;
    const Model& model = row_.model;

    const Matrix a = decode(read(detail::role_a, row, model.a), model.a);
    const Matrix b = decode(read(detail::role_b, column, model.b).view().transposed(), model.b);
    Case inputs{a, Matrix(b.view().transposed()), read(detail::role_c, both, model.accumulation.format)};
    if (row_.is_sparse()) inputs.a_index = places(read(detail::role_metadata, row, u8), a.shape());
    if (model.scaling) {
      inputs.a_scale = read(detail::role_a_scale, row, model.scaling->format);
      inputs.b_scale = read(detail::role_b_scale, column, model.scaling->format);
    }
    const Matrix d = StandIn().run(row_, inputs.operands());
    const MutableMatrixView registers = memory(detail::role_c, both, d.format());
    Index n = 0;
    for (const Cell& cell : form_.fragments[detail::role_c].cells)
      registers.set_code({0, 0, n++}, d.code({0, cell.row, cell.column}));
  }

 private:
  MutableMatrixView memory(Role role, Index index, const Format& format) {
    const detail::Fragment& fragment = form_.fragments[role];
    return view(&staging_.bytes()[staging_.offset(role) + index * fragment.bytes()], 1,
                std::ssize(fragment.cells), format);
  }

  Matrix read(Role role, Index index, const Format& format) {
    const std::vector<Cell>& cells = form_.fragments[role].cells;
    Shape shape;
    for (const Cell& cell : cells)
      shape = {1, std::max<Index>(shape.rows, cell.row + 1), std::max<Index>(shape.columns, cell.column + 1)};
    Matrix matrix(format, shape);
    const MatrixView registers = memory(role, index, format);
    for (Index n = 0; n < std::ssize(cells); ++n)
      matrix.set_code({0, cells[n].row, cells[n].column}, registers.code({0, 0, n}));
    return matrix;
  }

  Matrix decode(const MatrixView& held, const Format& format) const {
    const int each = form_.packs_nibbles ? 2 : 1;
    Matrix values(format, {1, held.shape.rows, held.shape.columns * each});
    for_each_position(values.shape(), [&](const Position& at) {
      const Index shift = form_.packs_nibbles ? at.column % 2 * 4 : format == e2m1 ? 2 : 0;
      values.set_code(at, held.code({0, at.row, at.column / each}) >> shift);
    });
    return values;
  }

  Matrix places(const Matrix& metadata, const Shape& shape) const {
    Matrix index(u8, shape);
    for_each_position(shape, [&](const Position& at) {
      const Index bit = at.column * (row_.model.a == tf32 ? 4 : 2);
      const Code place = metadata.code({0, at.row, bit / 8}) >> bit % 8 & 3;
      index.set_code(at, row_.model.a == tf32 ? place / 2 : place);
    });
    return index;
  }

  const Form& form_;
  const Instruction& row_;
  Staging& staging_;
};

Matrix through_registers(const Instruction& row, const Operands& operands) {
  const Form form(row);
  Staging staging(form, operands);
  for_each_position(staging.tiles(), [&](const Position& tile) { StandInWarp(form, staging).run(tile); });
  return staging.result();
}

TEST(Staging, CarriesEveryLayoutThroughRegistersAndBack) {
  std::set<std::string> seen;
  for (const Architecture& architecture : architectures()) {
    for (const Instruction& row : architecture.instructions) {
      const Model& model = row.model;
      const std::string layout = ::testing::PrintToString(
          std::vector{row.m, row.k, model.a.bits(), model.b.bits(), model.accumulation.format.bits(),
                      row.sparse_group(), model.scaling ? model.scaling->block : 0});
      if (!has_ptx(row) || !seen.insert(layout).second) continue;
      const InputFamily family = model.a.is_integer() ? InputFamily::bits : InputFamily::narrow;
      // Past the edge of a tile each way.
      const Cases cases = generate(row, {{family}, 2, row.m == 64 ? 65 : 17, row.m == 8 ? 17 : 9, row.k});
      EXPECT_TRUE(same_bits(StandIn().run(row, cases.operands()), through_registers(row, cases.operands())))
          << row;
    }
  }
  EXPECT_GT(seen.size(), 50);
}

TEST(Staging, TakesAnyStridesAndRepeatsWhatIsGivenOnce) {
  Random random("staging");
  const Matrix a = random_matrix(random, f16, {3, 20, 16});
  const Matrix b = random_matrix(random, f16, {1, 16, 11});
  const Matrix c = random_matrix(random, f32, {1, 1, 11});
  const Scattered scattered(random, a);
  for (const Operands& operands : {Operands{scattered.view(), b, c}, Operands{a, b}})
    EXPECT_TRUE(same_bits(StandIn().run(hopper_f16(), operands), through_registers(hopper_f16(), operands)));
  EXPECT_EQ(through_registers(hopper_f16(), {Matrix(f16, {1, 0, 16}), b}).shape(), (Shape{1, 0, 11}));
}

TEST(Staging, RefusesWhatIsNotOneInstruction) {
  const Matrix a(f16, {1, 2, 16});
  const Matrix b(f16, {1, 16, 2});
  const auto refused = [](const Instruction& row, const Operands& operands, std::string_view why) {
    return fails_with([&] { through_registers(row, operands); }, {why});
  };
  EXPECT_TRUE(refused(hopper_f16(), {Matrix(f16, {1, 2, 8}), Matrix(f16, {1, 8, 2})}, "K is 8"));
  EXPECT_TRUE(refused(hopper_f16(), {Matrix(bf16, a.shape()), b}, "A is in bf16"));
  EXPECT_TRUE(refused(hopper_f16(), {a, b, Matrix(f32, {1, 3, 2})}, "C is"));
  EXPECT_TRUE(refused(hopper_f16(), {.a = a, .b = b, .bias = Matrix(f32, {1, 1, 2})}, "no epilogue"));

  const Instruction& sparse = row_named("B200", "mma.sp.m16n8k16.f32.f16.f16.f32");
  const Matrix descending = matrix_of(u8, {{1, 0, 0, 1, 0, 1, 0, 1}});
  EXPECT_TRUE(refused(sparse, {a, b}, "needs a_index"));
  EXPECT_TRUE(refused(sparse, {.a = Matrix(f16, {1, 1, 8}), .b = b, .a_index = descending}, "must ascend"));
}

}  // namespace
}  // namespace tcnum::test
