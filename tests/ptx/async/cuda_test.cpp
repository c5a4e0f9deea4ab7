// The kernels of cuda/kernels.cu give a card's bits, and each of their mistakes is found.
#include <gtest/gtest.h>

#include <cstring>
#include <sstream>

#include "helpers/scratch.hpp"
#include "ptx/async/cases.hpp"
#include "tcnum/ptx.hpp"

namespace tcnum::test {
namespace {

using ErrorKind = ptx::KernelError::Kind;

class AsyncKernels : public testing::Test {
 protected:
  void SetUp() override {
    if (std::string_view(TCNUM_ASYNC_KERNELS).empty())
      GTEST_SKIP() << "needs cuda-kernels: nvcc was not found";
  }

  static const AsyncCase& find(std::string_view name) {
    static const std::vector<AsyncCase> cases = async_cases();
    const auto found = std::ranges::find(cases, name, &AsyncCase::name);
    if (found == cases.end()) throw std::out_of_range(std::string(name));
    return *found;
  }

  /// As tools/ptx/async_capture.cpp prints it, but for a fault, which is thrown.
  std::string outcome_of(const AsyncCase& launch, int threads = 1) {
    static const ptx::Module module(contents_of(TCNUM_ASYNC_KERNELS));
    struct alignas(256) Memory : std::array<std::byte, result_bytes + input_bytes> {};
    const auto memory = std::make_unique<Memory>();
    ptx::TensorMap map;
    try {
      if (launch.tensor)
        map = encode_tensor_map(launch.tensor_at(reinterpret_cast<std::uintptr_t>(memory->data())));
    } catch (const Error&) {
      return "invalid";
    }
    if (launch.kernel.empty()) return "valid";
    std::ranges::copy(launch.memory(), memory->begin());
    report = module.launch(launch.kernel,
                           {.grid = {launch.blocks},
                            .block = {launch.threads},
                            .cluster = ptx::Dim3{launch.cluster},
                            .execution = {.threads = threads}},
                           {map, std::span<std::byte>(*memory), launch.job});
    return digest_of(*memory);
  }

  /// The error is of this kind, has these words, and names a line of the source.
  void expect_found(std::string_view name, Mistake mistake, ErrorKind kind,
                    std::initializer_list<std::string_view> words) {
    AsyncCase launch = find(name);
    launch.job.mistake = mistake;
    try {
      outcome_of(launch);
      ADD_FAILURE() << name << " passed with the mistake " << static_cast<int>(mistake);
    } catch (const ptx::KernelError& error) {
      const std::string text = error.what();
      EXPECT_EQ(error.kind, kind) << text;
      EXPECT_TRUE(error.location.file.ends_with("kernels.cu")) << text;
      for (const std::string_view word : words) EXPECT_NE(text.find(word), std::string::npos) << text;
    }
  }

  ptx::LaunchReport report;
};

TEST_F(AsyncKernels, GiveTheCardsBits) {
  std::istringstream lines(contents_of(TCNUM_DATA_DIR "/ptx/async.txt"));
  std::size_t count = 0;
  for (std::string name, captured; lines >> name >> captured; ++count) {
    try {
      EXPECT_EQ(outcome_of(find(name)), captured) << name;
    } catch (const ptx::KernelError& error) {
      EXPECT_EQ("fault", captured) << name << ": " << error.what();
    }
  }
  EXPECT_EQ(count, async_cases().size());
}

TEST_F(AsyncKernels, DoNotDependOnTheThreads) {
  EXPECT_EQ(outcome_of(find("cluster_exchange"), 1), outcome_of(find("cluster_exchange"), 2));
}

TEST_F(AsyncKernels, ReportOnlySumsOfFloats) {
  for (const auto& [name, may_differ] : {std::pair{"add.f32/box", true},
                                         {"bulk/3", true},
                                         {"add.u32/box", false},
                                         {"max.f16/box", false},
                                         {"cluster_exchange", false}}) {
    outcome_of(find(name));
    EXPECT_EQ(std::ranges::count(report.remarks, ptx::Remark::Kind::may_differ, &ptx::Remark::kind),
              may_differ ? 1 : 0)
        << name;
  }
}

TEST_F(AsyncKernels, NeedTheirWaitsForSmallCopies) {
  for (const Mistake mistake : {Mistake::no_wait, Mistake::short_wait, Mistake::no_barrier})
    expect_found("small_copies", mistake, ErrorKind::race, {"ld.shared", "cp.async"});
}

TEST_F(AsyncKernels, NeedTheirWaitsBetweenWarps) {
  const std::string_view name = "specialised_warps";
  expect_found(name, Mistake::no_wait, ErrorKind::race, {"ld.shared", "cp.async.bulk.shared"});
  expect_found(name, Mistake::early_release, ErrorKind::race, {"cp.async.bulk.shared"});
  expect_found(name, Mistake::no_wait_for_store, ErrorKind::race, {"st.shared", "cp.async.bulk.global"});
  expect_found(name, Mistake::no_first_barrier, ErrorKind::race, {"mbarrier.init"});
  expect_found(name, Mistake::too_many_bytes, ErrorKind::deadlock, {"mbarrier.try_wait"});
}

TEST_F(AsyncKernels, NeedTheirWaitsBetweenBlocks) {
  const std::string_view name = "cluster_exchange";
  expect_found(name, Mistake::no_first_barrier, ErrorKind::race, {"mbarrier.init"});
  expect_found(name, Mistake::no_wait, ErrorKind::race, {"async"});
  expect_found(name, Mistake::no_barrier, ErrorKind::race, {});
  expect_found(name, Mistake::no_last_barrier, ErrorKind::address, {"has ended"});
}

}  // namespace
}  // namespace tcnum::test
