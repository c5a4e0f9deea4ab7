// tcgen05 against matmul, with operands laid out by hand as the PTX ISA describes. No card has run these.
#include <gtest/gtest.h>

#include "helpers/assertions.hpp"
#include "helpers/operands.hpp"
#include "ptx/faults.hpp"
#include "support/text.hpp"
#include "tcnum/matmul.hpp"

namespace tcnum::test {
namespace {

using detail::concat;
using FaultKind = ptx::KernelError::Kind;

/// Each block copies 16 KiB to shared memory, and has its first thread run `issue` if it is the first block.
/// Then it stores the first 32 columns of tensor memory. %d is their address, and %m0 to %m3 describe the
/// four quarters of shared memory, in which a chunk of 8 lines is followed by the next along k.
std::string tcgen05_kernel(const std::string& issue, int blocks) {
  const std::string group = concat(".cta_group::", blocks);
  return concat(R"(.version 8.8
.target sm_100a
.address_size 64
.entry run(.param .u64 in, .param .u64 out) {
.reg .pred %p;
.reg .b32 %t, %block, %r, %at, %d, %x<32>;
.reg .b64 %from, %m<4>, %w<2>;
.shared .align 1024 .b8 tiles[16384];
.shared .b64 done;
.shared .b32 allocation;
mov.u32 %t, %tid.x; mov.u32 %block, %ctaid.x;
ld.param.u64 %from, [in]; mad.wide.u32 %from, %block, 16384, %from; mad.wide.u32 %from, %t, 128, %from;
mov.u32 %at, tiles; mad.lo.u32 %at, %t, 128, %at; mov.u32 %r, 0;
copy: ld.global.v2.b64 {%w0, %w1}, [%from]; st.shared.v2.b64 [%at], {%w0, %w1};
add.u64 %from, %from, 16; add.u32 %at, %at, 16; add.u32 %r, %r, 1; setp.lt.u32 %p, %r, 8; @%p bra copy;
setp.lt.u32 %p, %t, 32; @%p tcgen05.alloc)",
                group, R"(.sync.aligned.shared::cta.b32 [allocation], 64;
setp.eq.u32 %p, %t, 0; @%p mbarrier.init.shared.b64 [done], 1;
fence.proxy.async; barrier.cluster.arrive; barrier.cluster.wait;
ld.shared.b32 %d, [allocation];
mov.u64 %m0, tiles; shr.u64 %m0, %m0, 4; or.b64 %m0, %m0, 0x401000080000;
add.u64 %m1, %m0, 256; add.u64 %m2, %m0, 512; add.u64 %m3, %m0, 768;
or.b32 %r, %t, %block; setp.ne.u32 %p, %r, 0; @%p bra wait;
)",
                issue, "\ntcgen05.commit", group,
                ".mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [done], ", 2 * blocks - 1, R"(;
wait: mbarrier.try_wait.parity.shared.b64 %p, [done], 0; @!%p bra wait;
and.b32 %r, %t, 96; mad.lo.u32 %at, %r, 65536, %d;
ld.param.u64 %from, [out]; mad.wide.u32 %from, %block, 16384, %from; mad.wide.u32 %from, %t, 128, %from;
mov.u32 %r, 0;
store: tcgen05.ld.sync.aligned.32x32b.x4.b32 {%x0, %x1, %x2, %x3}, [%at]; tcgen05.wait::ld.sync.aligned;
st.global.v4.b32 [%from], {%x0, %x1, %x2, %x3};
add.u64 %from, %from, 16; add.u32 %at, %at, 4; add.u32 %r, %r, 1; setp.lt.u32 %p, %r, 8; @%p bra store;
barrier.cluster.arrive; barrier.cluster.wait;
setp.lt.u32 %p, %t, 32; @%p tcgen05.dealloc)",
                group, ".sync.aligned.b32 %d, 64;\nret;\n}\n");
}

/// The shared memory of one or two blocks.
struct Tcgen05Inputs {
  std::vector<std::byte> bytes = std::vector<std::byte>(32768);

  /// Lays out lines in a quarter.
  void put(int block, int quarter, const MatrixView& lines, Index first, Index count,
           Index group_bytes = 256) {
    const Matrix rows(lines.slice({0, first, 0}, {1, count, lines.shape.columns}));
    const Index length = std::ssize(rows.bytes()) / count;
    for (Index n = 0; n < count * length; ++n) {
      const Index line = n / length;
      const Index byte = n % length;
      bytes[block * 16384 + quarter * 4096 + line / 8 * group_bytes + byte / 16 * 128 + line % 8 * 16 +
            byte % 16] = rows.bytes()[n];
    }
  }

  /// The lanes of all the blocks, each with 32 words.
  Matrix run(const std::string& issue, unsigned blocks = 1, ptx::LaunchReport* report = nullptr) const {
    Matrix words(f32, {1, Index{128} * blocks, 32});
    const ptx::LaunchReport done =
        ptx::Module(tcgen05_kernel(issue, static_cast<int>(blocks)))
            .launch("run", {.grid = {blocks}, .block = {128}, .cluster = ptx::Dim3{blocks}},
                    {bytes, words.bytes()});
    if (report != nullptr) *report = done;
    return words;
  }
};

constexpr std::uint32_t sums_in_f32 = 1 << 4;
constexpr std::uint32_t both_in_bf16 = 1 << 7 | 1 << 10;
std::uint32_t tcgen05_shape(int m, int n) { return m / 16 << 24 | n / 8 << 17; }

struct PtxTcgen05 : ::testing::Test {
  Random random{"tcgen05"};
  const Unit& unit = find_instruction("B200", bf16);
  Matrix a = random_matrix(random, bf16, {1, 256, 16}, -6, 6);
  Matrix b = random_matrix(random, bf16, {1, 64, 16}, -6, 6);
  Matrix whole = matmul(unit, {a, b.view().transposed()});
  Tcgen05Inputs inputs;

  static std::string product(int m, int n, int blocks = 1, const std::string& rest = "0",
                             const char* left = "%m0") {
    return concat("tcgen05.mma.cta_group::", blocks, ".kind::f16 [%d], ", left, ", %m1, ",
                  sums_in_f32 | both_in_bf16 | tcgen05_shape(m, n), ", ", rest, ";");
  }
  MatrixView expected(Index row, Index rows, Index column = 0) const {
    return whole.view().slice({0, row, column}, {1, rows, 32});
  }
  static MatrixView lanes(const Matrix& words, Index first, Index count) {
    return words.view().slice({0, first, 0}, {1, count, 32});
  }
};

TEST_F(PtxTcgen05, OneBlockEqualsMatmulAndIsMarkedAsAssumed) {
  inputs.put(0, 0, a, 0, 128);
  inputs.put(0, 1, b, 0, 32);
  ptx::LaunchReport report;
  EXPECT_TRUE(same_bits(expected(0, 128), inputs.run(product(128, 32), 1, &report)));
  EXPECT_TRUE(std::ranges::any_of(report.remarks, [](const ptx::Remark& remark) {
    return remark.kind == ptx::Remark::Kind::assumed &&
           remark.text.find("tcgen05.k16.f32.bf16") != std::string::npos;
  }));
  EXPECT_TRUE(same_bits(expected(0, 128), inputs.run("tcgen05.cp.cta_group::1.128x256b [%d+32], %m0;" +
                                                     product(128, 32, 1, "0", "[%d+32]"))));
  const Matrix spread = inputs.run(product(64, 32));
  for (Index quarter = 0; quarter < 4; ++quarter)
    EXPECT_TRUE(same_bits(expected(16 * quarter, 16), lanes(spread, 32 * quarter, 16)));
}

TEST_F(PtxTcgen05, ScalesDAndLeavesDisabledLanes) {
  inputs.put(0, 0, a, 0, 128);
  inputs.put(0, 1, b, 0, 32);
  Matrix quarters(expected(0, 128));
  for_each_position(quarters.shape(), [&](const Position& at) {
    quarters.set_code(at, from_double(f32, quarters.value(at) / 4));
  });
  const Matrix again = matmul(
      unit, {a.view().slice({}, {1, 128, 16}), b.view().slice({}, {1, 32, 16}).transposed(), quarters});
  const Matrix words = inputs.run(product(128, 32) + product(128, 32, 1, "{0, 0, 0, 0xFFFFFFFF}, 1, 2"));
  EXPECT_TRUE(same_bits(lanes(again, 0, 96), lanes(words, 0, 96)));
  EXPECT_TRUE(same_bits(expected(96, 32), lanes(words, 96, 32)));
}

TEST_F(PtxTcgen05, APairOfBlocksSharesB) {
  for (const int block : {0, 1}) {
    inputs.put(block, 0, a, Index{128} * block, 128);
    inputs.put(block, 1, b, Index{16} * block, 16);
  }
  EXPECT_TRUE(same_bits(expected(0, 256), inputs.run(product(256, 32, 2), 2)));

  for (const int block : {0, 1}) {
    inputs.put(block, 0, a, Index{64} * block, 64);
    inputs.put(block, 1, b, Index{32} * block, 32);
  }
  const Matrix words = inputs.run(product(128, 64, 2), 2);
  for (Index n = 0; n < 4; ++n)
    EXPECT_TRUE(same_bits(expected(n / 2 * 64, 64, n % 2 * 32), lanes(words, n * 64, 64)));
}

TEST_F(PtxTcgen05, BlockScalesComeFromTensorMemory) {
  const Unit& scaled = find_instruction("B200", {.a = e4m3, .b = e5m2, .scale = ue8m0});
  const test::Case given = random_case(random, scaled, Values::moderate, {1, 128, 32}, 32);
  inputs.put(0, 0, given.a, 0, 128);
  inputs.put(0, 1, given.b.view().transposed(), 0, 32);
  Matrix a_scales(ue8m0, {1, 32, 16});
  Matrix b_scales(ue8m0, {1, 32, 16});
  for (Index line = 0; line < 128; ++line)
    a_scales.set_code({0, line % 32, line / 32 * 4 + 1}, given.a_scale->code({0, line, 0}));
  for (Index line = 0; line < 32; ++line) b_scales.set_code({0, line, 3}, given.b_scale->code({0, 0, line}));
  inputs.put(0, 2, a_scales, 0, 32);
  inputs.put(0, 3, b_scales, 0, 32);
  const Matrix words = inputs.run(
      concat("tcgen05.cp.cta_group::1.32x128b.warpx4 [%d+32], %m2; tcgen05.cp.cta_group::1.32x128b.warpx4 "
             "[%d+36], %m3;"
             "tcgen05.mma.cta_group::1.kind::mxf8f6f4.block_scale.scale_vec::1X [%d], %m0, %m1, ",
             tcgen05_shape(128, 32) | 1 << 10 | 1 << 23 | 1 << 29 | 3 << 4, ", [%d+32], [%d+36], 0;"));
  EXPECT_TRUE(same_bits(
      matmul(scaled, {.a = given.a, .b = given.b, .a_scale = given.a_scale, .b_scale = given.b_scale}),
      words));
}

TEST_F(PtxTcgen05, SparseMetadataComesFromTensorMemory) {
  const Unit& sparse = find_instruction("B200", {.a = bf16, .sparse = true});
  const test::Case given = random_case(random, sparse, Values::moderate, {1, 128, 32}, 32);
  inputs.put(0, 0, given.a, 0, 128);
  inputs.put(0, 1, given.b.view().transposed(), 0, 32, 512);
  Matrix metadata(Format::integer(16, false), {1, 128, 8});
  for_each_position(given.a.shape(), [&](const Position& at) {
    const Position to{0, at.row / 16 * 16 + at.column / 8 * 8 + at.row % 8, 2 + at.row / 8 % 2};
    metadata.set_code(to, metadata.code(to) | given.a_index->code(at) % 4 << at.column % 8 * 2);
  });
  inputs.put(0, 2, metadata, 0, 128);
  const Matrix words =
      inputs.run(concat("tcgen05.cp.cta_group::1.128x128b [%d+32], %m2; add.u64 %m1, %m1, 0x1000000000;"
                        "tcgen05.mma.sp.cta_group::1.kind::f16 [%d], %m0, %m1, [%d+32], ",
                        sums_in_f32 | both_in_bf16 | tcgen05_shape(128, 32) | 4 | 1, ", 0;"));
  EXPECT_TRUE(same_bits(matmul(sparse, {.a = given.a, .b = given.b, .a_index = given.a_index}), words));
}

const std::string tensor_allocation =
    "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [smem+4092], 32; ld.shared.b32 %r8, "
    "[smem+4092];";

/// What thread 22 loads from lane 16 on, when each word of tensor memory has 256 times its lane plus its
/// column.
Words loaded_from_tensor_memory(const std::string& form, const std::string& registers,
                                const std::string& more = "") {
  std::string body = tensor_allocation + "shl.b32 %r0, %t, 8;";
  for (int column = 0; column < 32; ++column)
    body += concat("add.u32 %r1, %r0, ", column, "; tcgen05.st.sync.aligned.32x32b.x1.b32 [%r8+", column,
                   "], {%r1};");
  body += concat("mov.u32 %r6, 0; mov.u32 %r7, 0; tcgen05.ld.sync.aligned.", form, ".b32 ", registers,
                 ", [%r8+0x100000]", more,
                 "; setp.eq.u32 %p0, %t, 22; @%p0 st.global.v4.b32 [%data], {%r4, %r5, %r6, %r7};"
                 "tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r8, 32;");
  Words words(4);
  ptx::Module(kernel_of(body, "sm_100a")).launch("k", {.block = {32}}, {words});
  return words;
}

TEST_F(PtxTcgen05, LoadsFollowTheShapesOfThePtxIsa) {
  const std::string two = "{%r4, %r5}";
  const std::string four = "{%r4, %r5, %r6, %r7}";
  EXPECT_EQ(loaded_from_tensor_memory("16x64b.x2", two), (Words{0x1501, 0x1503, 0, 0}));
  EXPECT_EQ(loaded_from_tensor_memory("16x128b.x2", four), (Words{0x1502, 0x1D02, 0x1506, 0x1D06}));
  EXPECT_EQ(loaded_from_tensor_memory("16x256b.x1", four), (Words{0x1504, 0x1505, 0x1D04, 0x1D05}));
  EXPECT_EQ(loaded_from_tensor_memory("16x32bx2.x2", two, ", 8"), (Words{0x1608, 0x1609, 0, 0}));
  EXPECT_EQ(loaded_from_tensor_memory("16x32bx2.x2.pack::16b", two, ", 8"),
            (Words{0x16091608, 0x160B160A, 0, 0}));
}

TEST_F(PtxTcgen05, MisuseIsAFault) {
  const auto stops = [](const std::string& body, FaultKind kind, std::string_view part) {
    return stops_with(
        kernel_of(tensor_allocation + "setp.eq.u32 %p0, %t, 0; mov.u64 %rd0, 0x400000000040;" + body,
                  "sm_100a"),
        32, kind, part);
  };
  const auto issue = [](std::uint32_t descriptor) {
    return concat("@%p0 tcgen05.mma.cta_group::1.kind::f16 [%r8], %rd0, %rd0, ", descriptor, ", 0;");
  };
  const std::string valid = issue(sums_in_f32 | tcgen05_shape(128, 32));
  const std::string load = "tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r0}, ";
  EXPECT_TRUE(stops(valid + load + "[%r8];", FaultKind::race, "without waiting"));
  EXPECT_TRUE(stops(valid + "st.shared.b32 [smem], 0;", FaultKind::race, "tcgen05.mma"));
  EXPECT_TRUE(stops(load + "[%r8+32];", FaultKind::address, "not allocated"));
  EXPECT_TRUE(stops(load + "[%r8+0x200000];", FaultKind::address, "only the lanes 0 to 31"));
  EXPECT_TRUE(stops(issue(sums_in_f32 | tcgen05_shape(128, 64)), FaultKind::address, "not allocated"));
  EXPECT_TRUE(stops(issue(sums_in_f32 | tcgen05_shape(32, 32)), FaultKind::misuse, "32 x 32"));
  EXPECT_TRUE(stops(issue(both_in_bf16 | tcgen05_shape(128, 32)), FaultKind::misuse, "formats"));
  const std::string allocate = "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [smem], ";
  EXPECT_TRUE(stops(allocate + "48;", FaultKind::misuse, "power of two"));
  EXPECT_TRUE(stops(allocate + "512;", FaultKind::deadlock, "free columns"));
  EXPECT_TRUE(stops("tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;" + allocate + "32;",
                    FaultKind::misuse, "given up"));
  EXPECT_TRUE(stops("", FaultKind::misuse, "still allocated"));
}

}  // namespace
}  // namespace tcnum::test
