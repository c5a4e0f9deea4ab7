#include "stand_in/cudart/status.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

namespace tcnum::detail::cudart {
namespace {

thread_local Status last_error = Status::success;
std::atomic<Status> kernel_status = Status::success;

struct Words {
  Status status;
  const char* name;
  const char* text;
};

// Programs print these, and PyTorch's users search for them.
constexpr Words all_words[] = {
    {Status::success, "cudaSuccess", "no error"},
    {Status::invalid_value, "cudaErrorInvalidValue", "invalid argument"},
    {Status::out_of_memory, "cudaErrorMemoryAllocation", "out of memory"},
    {Status::invalid_configuration, "cudaErrorInvalidConfiguration", "invalid configuration argument"},
    {Status::invalid_pitch, "cudaErrorInvalidPitchValue", "invalid pitch argument"},
    {Status::invalid_symbol, "cudaErrorInvalidSymbol", "invalid device symbol"},
    {Status::invalid_direction, "cudaErrorInvalidMemcpyDirection", "invalid copy direction for memcpy"},
    {Status::insufficient_driver, "cudaErrorInsufficientDriver",
     "CUDA driver version is insufficient for CUDA runtime version"},
    {Status::invalid_function, "cudaErrorInvalidDeviceFunction", "invalid device function"},
    {Status::no_device, "cudaErrorNoDevice", "no CUDA-capable device is detected"},
    {Status::invalid_device, "cudaErrorInvalidDevice", "invalid device ordinal"},
    {Status::no_kernel_image, "cudaErrorNoKernelImageForDevice",
     "no kernel image is available for execution on the device"},
    {Status::invalid_handle, "cudaErrorInvalidResourceHandle", "invalid resource handle"},
    {Status::not_found, "cudaErrorSymbolNotFound", "named symbol not found"},
    {Status::not_ready, "cudaErrorNotReady", "device not ready"},
    {Status::illegal_address, "cudaErrorIllegalAddress", "an illegal memory access was encountered"},
    {Status::assertion, "cudaErrorAssert", "device-side assert triggered"},
    {Status::already_registered, "cudaErrorHostMemoryAlreadyRegistered",
     "part or all of the requested memory range is already mapped"},
    {Status::not_registered, "cudaErrorHostMemoryNotRegistered",
     "pointer does not correspond to a registered memory region"},
    {Status::misaligned_address, "cudaErrorMisalignedAddress", "misaligned address"},
    {Status::launch_failure, "cudaErrorLaunchFailure", "unspecified launch failure"},
    {Status::not_supported, "cudaErrorNotSupported", "operation not supported"},
    {Status::invalid_cluster_size, "cudaErrorInvalidClusterSize",
     "a kernel launch error has occurred due to cluster misconfiguration"}};

Words words_for(Status status) {
  const Words* const found = std::ranges::find(all_words, status, &Words::status);
  return found != std::end(all_words) ? *found
                                      : Words{status, "unrecognized error code", "unrecognized error code"};
}

}  // namespace

Status serve(const std::function<void()>& body) {
  try {
    body();
    return Status::success;
  } catch (const Refusal& refusal) {
    return last_error = refusal.status;
  } catch (const std::bad_alloc&) {
    return last_error = Status::out_of_memory;
  } catch (const std::exception& error) {
    stand_in::report_failure(error.what());
    return last_error = Status::not_supported;
  }
}

Status serve_work(const std::function<void()>& body) {
  return kernel_status == Status::success ? serve(body) : last_error = kernel_status;
}

void set_kernel_status(Status status) { kernel_status = status; }

TCNUM_ENTRY Status cudaPeekAtLastError() {
  return kernel_status == Status::success ? last_error : kernel_status.load();
}

TCNUM_ENTRY Status cudaGetLastError() {
  const Status status = cudaPeekAtLastError();
  last_error = Status::success;
  return status;
}

TCNUM_ENTRY const char* cudaGetErrorName(Status status) { return words_for(status).name; }
TCNUM_ENTRY const char* cudaGetErrorString(Status status) { return words_for(status).text; }

TCNUM_ENTRY Status cuGetErrorString(Status status, const char** text) {
  return serve([&] { give(text, words_for(status).text); });
}

}  // namespace tcnum::detail::cudart
