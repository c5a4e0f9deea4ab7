// What the captures cannot show of tensor maps: the words of their errors, and the ends of the host's memory.
#include "ptx/faults.hpp"
#include "tcnum/tensor_map.hpp"

namespace tcnum::test {
namespace {

TEST(TensorMaps, NameWhatIsWrong) {
  using enum ptx::TiledTensor::Element;
  const std::pair<ptx::TiledTensor, const char*> flawed[] = {
      {{}, "rank"},
      {{.shape = {16, 4}, .box = {16, 1}}, "needs 1 strides"},
      {{.shape = {0}, .box = {16}}, "0 elements in dimension 0"},
      {{.shape = {16, 4}, .strides = {24}, .box = {16, 1}}, "24 bytes"},
      {{.element = f16, .shape = {16}, .box = {4}}, "of 4 f16, is not a multiple of 16 bytes"},
      {{.shape = {64}, .box = {64}, .swizzle = ptx::TiledTensor::Swizzle::bytes32}, "spans only 32"},
      {{.element = b4x16, .shape = {33}, .box = {32}}, "odd"},
      {{.element = b6x16_p32, .shape = {256}, .box = {256}}, "not 128 long"}};
  for (const auto& [tensor, words] : flawed) {
    try {
      encode_tensor_map(tensor);
      ADD_FAILURE() << words;
    } catch (const Error& error) {
      EXPECT_NE(std::string_view(error.what()).find(words), std::string::npos) << error.what();
    }
  }
}

TEST(TensorMaps, StoreWholeChunksOnlyWithinTheMemory) {
  alignas(16) std::array<std::uint32_t, 8> words{};
  const ptx::Module module(
      kernel_of("st.shared.v4.u32 [smem + 16], {5, 6, 7, 8};"
                "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%data, {0}], [smem];"));
  const ptx::TensorMap map =
      ptx::encode_tensor_map({ptx::TiledTensor::Element::u32, words.data(), {5}, {}, {8}});
  const auto store = [&](std::size_t count) {
    return module.launch("k", {.memory = {{words.data(), 4 * count}}}, {std::span(&map, 1)}).remarks;
  };

  EXPECT_TRUE(is_stopped([&] { store(4); }, ptx::KernelError::Kind::address, "cp.async.bulk.tensor"));
  const std::vector<ptx::Remark> remarks = store(5);
  ASSERT_EQ(remarks.size(), 1U);
  EXPECT_EQ(remarks[0].kind, ptx::Remark::Kind::may_differ);
  EXPECT_EQ(words[4], 5U);
  EXPECT_EQ(words[5], 0U);

  EXPECT_TRUE(store(8).empty());
  EXPECT_EQ(words[7], 8U);
}

}  // namespace
}  // namespace tcnum::test
