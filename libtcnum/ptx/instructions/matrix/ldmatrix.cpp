// ldmatrix, stmatrix and movmatrix. Each lane names a row of 16 bytes, and a register holds eight such rows.
#include "ptx/instructions/matrix/layout.hpp"
#include "ptx/instructions/matrix/rows.hpp"

namespace tcnum::ptx::detail {
namespace {

constexpr int matrix_row_bytes = 16;
constexpr int rows_per_register = 8;

/// A register of a warp, as eight rows.
using MatrixBytes = std::array<std::byte, sizeof(Slot)>;

/// Transposes 8 x 8 elements of 16 bits.
void transpose_halves(MatrixBytes& matrix) {
  const auto halves = std::bit_cast<std::array<std::uint16_t, 64>>(matrix);
  std::array<std::uint16_t, 64> turned{};
  for (int n = 0; n < 64; ++n) turned[n] = halves[n % 8 * 8 + n / 8];
  matrix = std::bit_cast<MatrixBytes>(turned);
}

/// Transposes 16 x 16 bytes, which take two registers.
void transpose_bytes(MatrixBytes& top, MatrixBytes& bottom) {
  const std::array given{top, bottom};
  for (int n = 0; n < 256; ++n) {
    const int from = n % 16 * 16 + n / 16;
    (n < 128 ? top : bottom)[n % 128] = given[from / 128][from % 128];
  }
}

/// Transposes 16 x 8 bytes, which lie as an accumulator's elements do.
void transpose_accumulator_bytes(MatrixBytes& matrix) {
  const MatrixBytes given = matrix;
  for (int n = 0; n < 128; ++n) {
    const int lane = n / 4;
    matrix[(lane % 4 * 2 + n % 2) * matrix_row_bytes + lane / 4 + n / 2 % 2 * 8] = given[n];
  }
}

int take_matrix_count(Decoder& in) {
  const std::string_view count = in.take_one({"x1", "x2", "x4"});
  if (count.empty()) in.refuse("needs .x1, .x2 or .x4");
  return count[1] - '0';
}

Space take_shared_space(Decoder& in) {
  const Space space = in.take_space();
  if (space != Space::generic && space != Space::shared) in.refuse("reaches only the block's shared memory");
  return space;
}

/// The shared address of the row that a lane names.
std::uint32_t row_address(Warp& warp, Space space, std::uint64_t address, int lane) {
  warp.culprit = lane;
  if (space == Space::generic) std::tie(space, address) = warp.resolve(space, address);
  const std::uint32_t local = without_rank(address);
  const bool is_own = space == Space::shared ||
                      (space == Space::shared_cluster && &warp.cluster.locate(address).first == &warp.block);
  if (!is_own) fault(FaultKind::address, "has a row that is not in its block's shared memory");
  if (local % matrix_row_bytes != 0)
    fault(FaultKind::alignment, "has a row at the shared address ", local, ", which is no multiple of 16");
  return local;
}

void decode_ldmatrix(Decoder& in) {
  const std::string_view shape = in.take_one({"m8n8", "m16n16", "m8n16"});
  const bool is_square_of_bytes = shape == "m16n16";
  const int registers = take_matrix_count(in) * (is_square_of_bytes ? 2 : 1);
  const bool transposes = in.take("trans");
  const Space space = take_shared_space(in);
  int packed_bits = 0;
  if (shape == "m8n8") {
    in.take_type({Type::b16});
  } else {
    in.require(100);
    in.remark(Remark::Kind::assumed, "its layout of bytes follows the PTX ISA, and was not measured");
    if (in.take("b8x16")) packed_bits = in.take("b6x16_p32") ? 6 : in.take("b4x16_p64") ? 4 : 0;
    if (packed_bits == 0) in.take_type({Type::b8});
    if (shape.empty() || transposes != is_square_of_bytes || registers > 4) in.refuse("does not exist");
  }
  std::vector<Operand> operands = in.results(Type::b32, registers);
  const Address address = in.address(space);
  operands.push_back(address.base);

  emit_for_whole_warp(in, std::move(operands), [=, offset = address.offset](Warp& warp, const Step& step) {
    const Lanes<std::uint64_t> addresses = addresses_of(warp, step[registers], offset);
    const Accessor by = warp.accessor();
    std::array<MatrixBytes, 4> matrices;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    for (int lane = 0; lane < registers * rows_per_register; ++lane) {
      const std::span<std::byte, matrix_row_bytes> row(
          &matrices[lane / rows_per_register][lane % rows_per_register * matrix_row_bytes], matrix_row_bytes);
      const std::uint32_t from = row_address(warp, space, addresses[lane], lane);
      std::memcpy(row.data(), warp.block.shared.read(from, matrix_row_bytes, by).data(), matrix_row_bytes);
      if (packed_bits != 0) spread_codes(row, packed_bits);
    }
    for (int n = 0; n < registers; ++n) {
      if (is_square_of_bytes && n % 2 == 0) transpose_bytes(matrices[n], matrices[n + 1]);
      if (transposes && !is_square_of_bytes) transpose_halves(matrices[n]);
      std::memcpy(warp.slots_to_write(step[n]), &matrices[n], sizeof(Slot));
    }
  });
}

void decode_stmatrix(Decoder& in) {
  const bool has_bytes = in.take("m16n8");
  in.require(has_bytes ? 100 : 90);
  const int registers = take_matrix_count(in);
  const bool transposes = in.take("trans");
  const Space space = take_shared_space(in);
  in.take_type({has_bytes ? Type::b8 : Type::b16});
  if (has_bytes ? !transposes : !in.take("m8n8")) in.refuse("does not exist");
  if (has_bytes)
    in.remark(Remark::Kind::assumed, "its layout of bytes follows the PTX ISA, and was not measured");
  const Address address = in.address(space);
  std::vector<Operand> operands = in.sources(Type::b32, registers);
  operands.push_back(address.base);

  emit_for_whole_warp(in, std::move(operands), [=, offset = address.offset](Warp& warp, const Step& step) {
    const Lanes<std::uint64_t> addresses = addresses_of(warp, step[registers], offset);
    for (int n = 0; n < registers; ++n) {
      auto matrix = std::bit_cast<MatrixBytes>(*warp.slots(step[n]));
      if (transposes) (has_bytes ? transpose_accumulator_bytes : transpose_halves)(matrix);
      for (int row = 0; row < rows_per_register; ++row) {
        const int lane = n * rows_per_register + row;
        if (warp.block.shared.write(
                row_address(warp, space, addresses[lane], lane),
                std::span(matrix).subspan(Index{row} * matrix_row_bytes, matrix_row_bytes), warp.accessor()))
          warp.changed();
      }
    }
  });
}

void decode_movmatrix(Decoder& in) {
  if (!in.take("m8n8") || !in.take("trans")) in.refuse("needs .m8n8.trans");
  in.take_type({Type::b16});
  emit_for_whole_warp(in, {in.result(Type::b32), in.source(Type::b32)}, [](Warp& warp, const Step& step) {
    auto matrix = std::bit_cast<MatrixBytes>(*warp.slots(step[1]));
    transpose_halves(matrix);
    std::memcpy(warp.slots_to_write(step[0]), &matrix, sizeof matrix);
  });
}

}  // namespace

Rows ldmatrix_rows() {
  return {{"ldmatrix", decode_ldmatrix}, {"stmatrix", decode_stmatrix}, {"movmatrix", decode_movmatrix}};
}

}  // namespace tcnum::ptx::detail
