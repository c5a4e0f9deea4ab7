// The forms that Hopper lacks. No capture covers them, so these tests hold them to the manual of PTX.
#include <cstring>

#include "ptx/faults.hpp"
#include "tcnum/tensor_map.hpp"

namespace tcnum::test {
namespace {

using ptx::TiledTensor;

/// A tensor's bytes, which count up from 0, then a map of it, then each block's shared memory at its end.
class Blackwell : public testing::Test {
 protected:
  struct alignas(128) Memory {
    std::array<std::uint8_t, 2048> tensor{};
    ptx::TensorMap map;
    std::array<std::array<std::uint8_t, 1024>, 4> shared{};
  };

  Blackwell() { std::iota(memory.tensor.begin(), memory.tensor.end(), std::uint8_t{0}); }

  void describe(TiledTensor tensor) {
    tensor.address = &memory;
    memory.map = encode_tensor_map(tensor);
  }

  /// Each block has one thread, with its rank in %r2 and a barrier of one arrival at %r3.
  void run(const std::string& body, std::uint32_t blocks = 1) {
    const std::string text = kernel_of(R"(
      mov.u32 %r2, %cluster_ctarank; mov.u32 %r3, smem; add.u32 %r3, %r3, 2048; setp.eq.u32 %p0, %r2, 0;
      mbarrier.init.shared.b64 [%r3], 1; st.bulk.weak.shared::cta [smem], 1024, 0;
      barrier.cluster.arrive; barrier.cluster.wait;)" +
                                           body + R"(
      barrier.cluster.arrive; barrier.cluster.wait; mad.wide.u32 %rd1, %r2, 1024, %data;
      cp.async.bulk.global.shared::cta.bulk_group [%rd1 + 2176], [smem], 1024;)",
                                       "sm_100a");
    ptx::Module(text).launch("k", {.grid = {blocks}, .cluster = ptx::Dim3{blocks}}, {std::span(&memory, 1)});
  }

  static std::string await(int bytes) {
    return "mbarrier.arrive.expect_tx.shared.b64 _, [%r3], " + std::to_string(bytes) +
           "; { again: mbarrier.try_wait.parity.shared.b64 %p9, [%r3], 0; @!%p9 bra again; }";
  }
  static std::string load(const std::string& modifiers, const std::string& coordinates,
                          const std::string& rest = "[%r3]") {
    return "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes" + modifiers +
           " [smem], [%data + 2048, {" + coordinates + "}], " + rest + ";";
  }

  Memory memory;
};

TEST_F(Blackwell, GathersAndScattersFourRows) {
  describe({.shape = {32, 6}, .strides = {32}, .box = {16, 1}});
  run(load(".tile::gather4", "16, 5, -1, 0, 6") + await(64) +
      "cp.async.bulk.tensor.2d.tile::scatter4.global.shared::cta.bulk_group [%data + 2048, {0, 1, 2, 6, 3}], "
      "[smem];");
  for (int i = 0; i < 16; ++i) {
    const auto& shared = memory.shared[0];
    EXPECT_EQ((std::array<int, 4>{shared[i], shared[16 + i], shared[32 + i], shared[48 + i]}),
              (std::array{176 + i, 0, 16 + i, 0}));
    const auto& tensor = memory.tensor;
    EXPECT_EQ(
        (std::array<int, 5>{tensor[32 + i], tensor[48 + i], tensor[64 + i], tensor[96 + i], tensor[192 + i]}),
        (std::array{176 + i, 48 + i, 0, 0, 192 + i}));
  }
}

TEST_F(Blackwell, SpreadsNarrowElementsAndCountsThemPacked) {
  using enum TiledTensor::Element;
  for (const auto& [element, packed, chunk] :
       {std::tuple{b4x16, 8, 8}, {b4x16_p64, 8, 16}, {b6x16_p32, 12, 16}}) {
    describe({.element = element, .shape = {256, 2}, .strides = {192}, .box = {128, 2}});
    run(load("", "128, 0") + await(16 * packed));
    for (int i = 0; i < 16 * packed; ++i) {
      const int from = i / (8 * packed) * 192 + 8 * packed + i % (8 * packed);
      ASSERT_EQ(memory.shared[0][i / packed * chunk + i % packed], from % 256)
          << to_string(element) << " " << i;
    }
  }
}

TEST_F(Blackwell, PacksSixBitsAsItStores) {
  describe({.element = TiledTensor::Element::b6x16_p32, .shape = {128}, .box = {128}});
  run("st.shared.u32 [smem + 4], 0xFF0382C1;"
      "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%data + 2048, {0}], [smem];");
  std::uint32_t bits = 0;
  std::memcpy(&bits, &memory.tensor[3], 3);
  EXPECT_EQ(bits, 1U | 2U << 6 | 3U << 12 | 63U << 18);
  EXPECT_EQ(memory.tensor[95], 0);
  EXPECT_EQ(memory.tensor[96], 96);
}

TEST_F(Blackwell, SwizzlesWiderAtoms) {
  using enum TiledTensor::Swizzle;
  const std::pair<TiledTensor::Swizzle, std::array<int, 4>> flips[] = {
      {bytes128_atom32, {0, 32, 64, 96}},
      {bytes128_atom32_flip8, {0, 40, 64, 104}},
      {bytes128_atom64, {0, 64, 0, 64}}};
  for (const auto& [swizzle, by_row] : flips) {
    describe({.shape = {128, 8}, .strides = {128}, .box = {128, 8}, .swizzle = swizzle});
    run(load("", "0, 0") + await(1024));
    for (int i = 0; i < 1024; ++i)
      ASSERT_EQ(memory.shared[0][i ^ by_row[i / 128 % 4]], i % 256) << to_string(swizzle);
  }
}

TEST_F(Blackwell, ReportsAPairsBytesToOneOfItsBlocks) {
  describe({.shape = {16, 4}, .strides = {16}, .box = {16, 1}});
  const std::string leader = "and.b32 %r4, %r3, 0xFEFFFFFF; setp.ne.u32 %p1, %r4, %r3;";
  const std::string wait = "@%p1 bra done;" + await(32) + "done:";
  run(leader + load(".cta_group::2", "0, %r2", "[%r4]") + wait, 4);
  for (int rank = 0; rank < 4; ++rank) EXPECT_EQ(memory.shared[rank][1], 16 * rank + 1);

  // The first pair loads for both.
  run(leader + "shl.b16 %h0, 5, %r2; setp.lt.u32 %p2, %r2, 2; @%p2 " +
          load(".multicast::cluster.cta_group::2", "0, %r2", "[%r4], %h0") + wait,
      4);
  for (int rank = 0; rank < 4; ++rank) EXPECT_EQ(memory.shared[rank][1], 16 * (rank % 2) + 1);

  EXPECT_TRUE(is_stopped([&] { run(leader + load("", "0, %r2", "[%r4]") + wait, 2); },
                         ptx::KernelError::Kind::misuse, "its mbarrier lies in block 0"));
}

TEST_F(Blackwell, StoresTheBytesOfAMask) {
  run("cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%data], [smem], 32, 0x8002;");
  for (int i = 0; i < 48; ++i) EXPECT_EQ(memory.tensor[i], i < 32 && (i % 16 == 1 || i % 16 == 15) ? 0 : i);
}

TEST_F(Blackwell, StoresAndReducesInGlobalMemory) {
  run("st.async.release.gpu.global.u32 [%data], 9; red.async.release.gpu.global.add.u32 [%data + 4], 9;");
  EXPECT_EQ(memory.tensor[0], 9);
  EXPECT_EQ(memory.tensor[4], 13);
}

TEST_F(Blackwell, FindsNoClusterToCancel) {
  run("@%p0 "
      "clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.multicast::cluster::"
      "all.b128"
      " [smem + 1024], [%r3];" +
          await(16) + R"({
      .reg .b128 answer; ld.shared.b128 answer, [smem + 1024];
      clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 %p1, answer;
      @%p1 clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128 {%r5, %r6, %r7, _}, answer;
      selp.u32 %r5, 1, 2, %p1; st.shared.u32 [smem], %r5; })",
      2);
  EXPECT_EQ(memory.shared[0][0], 2);
  EXPECT_EQ(memory.shared[1][0], 2);
}

TEST_F(Blackwell, ChecksAMapThatAKernelHasChanged) {
  using Kind = ptx::KernelError::Kind;
  const std::tuple<std::string, Kind, const char*> changes[] = {
      {"box_dim.global.b1024.b32 [%data + 2048], 1, 257", Kind::misuse, "257 elements in dimension 1"},
      {"global_stride.global.b1024.b64 [%data + 2048], 0, 24", Kind::misuse, "24 bytes"},
      {"global_stride.global.b1024.b64 [%data + 2048], 0, 65536", Kind::address, "cp.async.bulk.tensor"},
      {"global_address.global.b1024.b64 [%data + 2048], 0", Kind::address, "cp.async.bulk.tensor"},
      {"rank.global.b1024.b32 [%data + 2048], 0", Kind::misuse, "1 dimensions"},
      {"rank.global.b1024.b32 [%data + 2048], 5", Kind::misuse, "rank"},
      {"fill_mode.global.b1024.b32 [%data + 2048], 1", Kind::misuse, "NaNs"}};
  for (const auto& [change, kind, words] : changes) {
    describe({.shape = {16, 4}, .strides = {16}, .box = {16, 2}});
    const std::string body = "tensormap.replace.tile." + change + ";" + load("", "0, 0") + await(32);
    EXPECT_TRUE(is_stopped([&] { run(body); }, kind, words)) << change;
  }
}

}  // namespace
}  // namespace tcnum::test
