// One call's use of a GPU: its stream, its kernels, and the memory that it takes.
#pragma once

#include <vector>

#include "engine/cuda/driver.hpp"
#include "engine/cuda/jobs.hpp"
#include "tcnum/execution.hpp"

namespace tcnum::detail::cuda {

/// Whether an execution asks for a GPU. Throws if it contradicts itself.
bool is_wanted(const Execution& execution);

class Session {
 public:
  /// Throws if this build has no kernels, or if there is no such GPU.
  explicit Session(const CudaPlacement& placement);

  const Device& device() const { return device_; }
  Stream stream() const { return placement_.stream; }

  bool avoids_fp64() const { return placement_.avoid_fp64 || !device_.has_fast_fp64(); }
  /// Whether the call waits for this result, and does not only queue its work.
  bool waits_for(const MatrixView& result) const { return placement_.wait || !is_on_device(result); }

  /// Uninitialised device memory for the work that is queued while the buffer lives.
  template <class T>
  Buffer borrow(Index count) const {
    return {device_, static_cast<std::size_t>(count) * sizeof(T), stream()};
  }

  /// The same, for as long as the session lasts.
  template <class T>
  T* allocate(Index count) {
    return buffers_.emplace_back(borrow<T>(count)).template data<T>();
  }

  /// Throws unless all of a view lies in this GPU's memory, with its elements aligned.
  void check_on_device(const char* name, const MatrixView& view) const;
  /// A copy on the host of a view that passed check_on_device().
  Matrix to_host(const MatrixView& view) const;

  /// A view of the same elements on the device, copied there unless the caller has done so. Strides of 0 stay
  /// 0.
  MatrixView to_device(const MatrixView& view);
  /// The same for a caller's operand, which is checked if it is said to be there already.
  MatrixView operand(const char* name, const MatrixView& view);
  /// Device memory to compute a result in. It is `d` itself if that is there, and overlaps no operand.
  MutableMatrixView workspace_for(const MutableMatrixView& d,
                                  std::initializer_list<std::optional<MatrixView>> operands = {});
  /// A workspace for a result in device memory, which is a copy of all that it spans.
  MutableMatrixView copy_of(const MutableMatrixView& d);
  /// Brings the result in a workspace to `d`, and waits if the call does.
  void deliver(const MutableMatrixView& workspace, const MutableMatrixView& d) const;

  template <class Job>
  void launch(const KernelName& kernel, Index blocks, int threads, const Job& job) const {
    const Launch how{
        {static_cast<unsigned>(blocks), 1, 1}, {static_cast<unsigned>(threads), 1, 1}, 0, stream()};
    module(*kernel.image).kernel(kernel.name).launch(how, job);
  }

  /// Starts a job that has a thread for each of `count` elements.
  template <class Job>
  void for_each(Index count, const Job& job) const {
    if (count > 0) launch(Job::kernel, divide_up(count, threads_per_block), threads_per_block, job);
  }

 private:
  const Module& module(Image& image) const;
  bool is_on_device(const MatrixView& view) const;

  CudaPlacement placement_;
  Device device_;
  std::vector<Buffer> buffers_;
};

}  // namespace tcnum::detail::cuda
