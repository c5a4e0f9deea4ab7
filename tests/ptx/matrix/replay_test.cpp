// The executor against a Hopper card. capture/main.cpp made the hashes.
#include <gtest/gtest.h>

#include <fstream>
#include <map>

#include "helpers/assertions.hpp"
#include "helpers/scratch.hpp"
#include "ptx/matrix/trials/trials.hpp"
#include "tcnum/matmul.hpp"

namespace tcnum::test {
namespace {

void expect_hashes_of_card(const std::vector<MatrixTrial>& trials) {
  std::map<std::string, std::string> hashes;
  std::ifstream file(TCNUM_DATA_DIR "/ptx/matrix.txt");
  for (std::string name, hash; file >> name >> hash;) hashes[name] = hash;
  for (const MatrixTrial& trial : trials) {
    ptx::LaunchReport report;
    EXPECT_NO_THROW(EXPECT_EQ(hash_of(run_trial(trial, {}, &report)), hashes[trial.name]) << trial.name)
        << trial.name;
    for (const ptx::Remark& remark : report.remarks)
      EXPECT_NE(remark.kind, ptx::Remark::Kind::assumed) << to_string(remark);
  }
}

TEST(PtxMatrixReplay, EveryFormGivesTheBitsOfTheCard) { expect_hashes_of_card(instruction_trials()); }

#ifdef TCNUM_MATRIX_KERNELS

TEST(PtxMatrixReplay, CudaKernelsGiveTheBitsOfTheCard) {
  expect_hashes_of_card(kernel_trials(contents_of(TCNUM_MATRIX_KERNELS)));
}

TEST(PtxMatrixReplay, CudaGemmsEqualMatmulOnTheCatalogsUnitAndOnAnother) {
  const Unit hopper = find_instruction("H100", bf16);
  Unit coarse = hopper;
  coarse.model.summation = Fused{.alignment_bits = 12};
  for (const char* kernel : {"gemm_wmma", "gemm_mma", "gemm_wgmma"}) {
    const MatrixTrial trial = gemm_trial(contents_of(TCNUM_MATRIX_KERNELS), kernel, 128, 128, 128);
    const Operands operands{view(trial.inputs[0].data(), 128, 128, bf16),
                            view(trial.inputs[1].data(), 128, 128, bf16).transposed()};
    const auto expect_matmul = [&](const Unit& unit, const ptx::Target& target) {
      EXPECT_TRUE(same_bits(matmul(unit, operands), view(run_trial(trial, target).data(), 128, 128, f32)))
          << kernel;
    };
    expect_matmul(hopper, {});
    expect_matmul(coarse, {.units = {find_instruction("H100", f16), coarse}});
    expect_matmul(fma_chain(bf16), {.units = {fma_chain(bf16)}});
    EXPECT_NE(matmul(coarse, operands), matmul(hopper, operands));
  }
}

#else

TEST(PtxMatrixReplay, CudaKernels) { GTEST_SKIP() << "needs nvcc: it compiles the kernels"; }

#endif

}  // namespace
}  // namespace tcnum::test
