// Makes the launches of tests/ptx/async/cases.cpp on a Hopper card, and prints the outcome of each.
//
//   nvcc -std=c++20 -arch=sm_90a -ptx tests/ptx/async/cuda/kernels.cu
//   nvcc -std=c++20 -Iinclude -Itests tools/ptx/async_capture.cpp tests/ptx/async/cases.cpp
//        tests/helpers/random.cpp -lcuda -o async_capture
//   ./async_capture kernels.ptx [FOLDER] > data/ptx/async.txt
//
// The folder receives each launch's memory, as its exclusive or with the memory before.
#include <cuda.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <iostream>

#include "ptx/async/cases.hpp"

namespace {

using tcnum::test::AsyncCase;

void check(CUresult status) {
  if (status == CUDA_SUCCESS) return;
  std::cerr << "the driver returned " << status << "\n";
  std::exit(EXIT_FAILURE);
}

bool encode(CUtensorMap& map, tcnum::ptx::TiledTensor tensor) {
  tensor.element_strides.resize(tensor.shape.size(), 1);
  tensor.strides.push_back(0);
  return cuTensorMapEncodeTiled(
             &map, static_cast<CUtensorMapDataType>(tensor.element),
             static_cast<cuuint32_t>(tensor.shape.size()), const_cast<void*>(tensor.address),
             tensor.shape.data(), tensor.strides.data(), tensor.box.data(), tensor.element_strides.data(),
             static_cast<CUtensorMapInterleave>(tensor.interleave),
             static_cast<CUtensorMapSwizzle>(tensor.swizzle), CU_TENSOR_MAP_L2_PROMOTION_NONE,
             static_cast<CUtensorMapFloatOOBfill>(tensor.fills_with_nan)) == CUDA_SUCCESS;
}

std::string outcome_of(const AsyncCase& launch, CUmodule module, CUdeviceptr memory, const char* folder) {
  CUtensorMap map{};
  if (launch.tensor && !encode(map, launch.tensor_at(memory))) return "invalid";
  if (launch.kernel.empty()) return "valid";

  const std::vector<std::byte> before = launch.memory();
  check(cuMemcpyHtoD(memory, before.data(), before.size()));
  CUfunction kernel = nullptr;
  check(cuModuleGetFunction(&kernel, module, launch.kernel.c_str()));
  CUlaunchAttribute cluster{.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
  cluster.value.clusterDim = {launch.cluster, 1, 1};
  const CUlaunchConfig config{launch.blocks,     1, 1, launch.threads, 1, 1, 0, nullptr, &cluster,
                              launch.cluster > 1};
  tcnum::test::Job job = launch.job;
  void* arguments[] = {&map, &memory, &job};
  check(cuLaunchKernelEx(&config, kernel, arguments, nullptr));
  if (cuCtxSynchronize() != CUDA_SUCCESS) return "fault";

  std::vector<std::byte> after(before.size());
  check(cuMemcpyDtoH(after.data(), memory, after.size()));
  if (folder != nullptr) {
    std::string name = launch.name;
    for (char& letter : name) letter = letter == '/' ? '_' : letter;
    std::ofstream file(std::string(folder) + "/" + name, std::ios::binary);
    for (std::size_t at = 0; at < after.size(); ++at) file.put(static_cast<char>(after[at] ^ before[at]));
  }
  return tcnum::test::digest_of(after);
}

/// Until a kernel faults, after which the process can no longer use the card.
void capture(const std::vector<AsyncCase>& cases, std::size_t& next, const char* kernels,
             const char* folder) {
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUdeviceptr memory = 0;
  check(cuInit(0));
  check(cuDevicePrimaryCtxRetain(&context, 0));
  check(cuCtxSetCurrent(context));
  check(cuModuleLoad(&module, kernels));
  check(cuMemAlloc(&memory, tcnum::test::result_bytes + tcnum::test::input_bytes));
  for (std::string outcome; outcome != "fault" && next < cases.size(); ++next) {
    outcome = outcome_of(cases[next], module, memory, folder);
    std::cout << cases[next].name << " " << outcome << std::endl;
  }
}

}  // namespace

int main(int count, char** words) {
  if (count < 2) return std::cerr << "usage: async_capture KERNELS [FOLDER]\n", EXIT_FAILURE;
  const std::vector<AsyncCase> cases = tcnum::test::async_cases();
  auto& next = *static_cast<std::size_t*>(
      mmap(nullptr, sizeof(std::size_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  int status = 0;
  while (status == 0 && next < cases.size()) {
    if (fork() == 0) return capture(cases, next, words[1], words[2]), EXIT_SUCCESS;
    wait(&status);
  }
  return status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
