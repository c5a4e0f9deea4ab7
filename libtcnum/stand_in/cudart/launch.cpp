// Launches, and what a program may ask about a kernel.
#include <algorithm>
#include <mutex>

#include "stand_in/cudart/memory.hpp"
#include "stand_in/cudart/registry.hpp"
#include "stand_in/cudart/streams.hpp"

namespace tcnum::detail::cudart {
namespace {

using ptx::Dim3;
using stand_in::emulated_gpu;

/// cudaLaunchAttribute.
struct LaunchAttribute {
  static constexpr int cooperative = 2;
  static constexpr int cluster_size = 4;

  int id;
  alignas(8) std::uint32_t values[16];
};

/// cudaLaunchConfig_t.
struct Configuration {
  Dim3 grid;
  Dim3 block;
  std::size_t shared_bytes = 0;
  Stream* stream = nullptr;
  const LaunchAttribute* attributes = nullptr;
  unsigned attribute_count = 0;

  /// The other attributes concern only timing.
  std::optional<Dim3> cluster() const {
    for (const LaunchAttribute& each : std::span(attributes, attribute_count)) {
      if (each.id == LaunchAttribute::cooperative && each.values[0] != 0)
        fail("a cooperative launch is not emulated");
      if (each.id == LaunchAttribute::cluster_size)
        return Dim3{each.values[0], each.values[1], each.values[2]};
    }
    return std::nullopt;
  }
};

/// cudaFuncAttributes, as far as CUDA 12 and 13 agree.
struct FunctionAttributes {
  std::size_t shared_bytes = 0;
  std::size_t constant_bytes = 0;
  std::size_t local_bytes = 0;
  int most_threads = 0;
  int registers = 32;  ///< Only ptxas knows.
  int ptx_capability = 0;
  int capability = 0;
  int caches_globals = 0;
  int dynamic_shared_bytes = 0;
  int carveout = -1;
  int of_clusters[6] = {};
};

/// Those of <<<...>>>, whose arguments may launch kernels too.
thread_local std::vector<Configuration> pending_configurations;

std::size_t dynamic_shared_limit(const Kernel& kernel) {
  constexpr std::size_t usual = 48 << 10;
  return kernel.dynamic_shared_bytes.value_or(usual - std::min(kernel.signature().shared_bytes, usual));
}

Status status_of(ptx::KernelError::Kind fault) {
  using enum ptx::KernelError::Kind;
  if (fault == address) return Status::illegal_address;
  if (fault == alignment) return Status::misaligned_address;
  return fault == assertion ? Status::assertion : Status::launch_failure;
}

[[noreturn]] void refuse_launch(Status status, std::string_view why) {
  stand_in::report_failure(why);
  throw Refusal(status);
}

void check_permissions(const Kernel& kernel, const ptx::Launch& launch) {
  if (launch.shared_bytes > dynamic_shared_limit(kernel))
    refuse_launch(Status::invalid_value,
                  concat(kernel.name, " is launched with ", launch.shared_bytes,
                         " bytes of dynamic shared memory, and may have ", dynamic_shared_limit(kernel),
                         "; raise cudaFuncAttributeMaxDynamicSharedMemorySize"));
  if (launch.cluster && launch.cluster->size() > 8 && !kernel.has_large_clusters)
    refuse_launch(Status::invalid_cluster_size,
                  concat(kernel.name,
                         " is launched with clusters of more than 8 blocks, which need "
                         "cudaFuncAttributeNonPortableClusterSizeAllowed"));
}

void count_launch(const Kernel& kernel, const ptx::LaunchReport& report) {
  stand_in::count(stand_in::Section::emulated, kernel.name);
  if (kernel.is_bypassed)
    stand_in::assume(concat("the PTX of ", kernel.name, " for compute_", kernel.capability,
                            " is taken to compute as its machine code for a later target does"));
  for (const ptx::Remark& remark : report.remarks) {
    if (remark.kind == ptx::Remark::Kind::assumed) {
      stand_in::assume(remark.instruction.empty() ? remark.text
                                                  : concat(remark.instruction, ": ", remark.text));
    } else {
      stand_in::note_may_differ(kernel.name, concat(remark.text, ", at ", remark.location));
    }
  }
}

void run(const Kernel& kernel, const Configuration& given, void* const* values) {
  std::vector<ptx::Argument> arguments;
  for (const ptx::Parameter& parameter : kernel.signature().parameters) {
    const auto* const bytes = static_cast<const std::byte*>(*values++);
    arguments.emplace_back().bytes.assign(bytes, bytes + parameter.bytes);
  }
  const ptx::Launch launch{given.grid, given.block, given.shared_bytes, given.cluster(),
                           device_memory().allocations()};
  check_permissions(kernel, launch);
  ptx::LaunchReport report;
  try {
    // The executor's atomic operations are atomic only within a launch.
    const std::lock_guard lock(stand_in::immortal<std::mutex>());
    report = kernel.module.launch(kernel.symbol, launch, arguments);
  } catch (const ptx::KernelError& error) {
    hold_output(error.output);
    stand_in::report_failure(error.what());
    set_kernel_status(status_of(error.kind));
    return;
  } catch (const Error& error) {
    refuse_launch(Status::invalid_configuration, error.what());
  }
  hold_output(report.output);
  count_launch(kernel, report);
}

int resident_blocks(const Kernel& kernel, std::int64_t threads, std::size_t dynamic_shared_bytes) {
  require(threads > 0);
  stand_in::assume(concat("registers are taken not to limit the occupancy of ", kernel.name));
  if (threads > kernel.signature().most_threads || dynamic_shared_bytes > dynamic_shared_limit(kernel))
    return 0;
  const ptx::Card& card = emulated_gpu().card;
  const std::size_t reserved = card.shared_bytes_per_multiprocessor - card.shared_bytes_per_block;
  const std::size_t shared =
      (kernel.signature().shared_bytes + dynamic_shared_bytes + reserved + 127) / 128 * 128;
  const auto by_memory =
      static_cast<int>(card.shared_bytes_per_multiprocessor / std::max<std::size_t>(shared, 1));
  const auto by_threads = static_cast<int>(card.threads_per_multiprocessor / ((threads + 31) / 32 * 32));
  return std::min({card.blocks_per_multiprocessor, by_threads, by_memory});
}

}  // namespace

TCNUM_ENTRY Status cudaLaunchKernelExC(const Configuration* given, const void* function, void** values) {
  return serve_work([&] {
    require(given != nullptr);
    run(find_kernel(function), *given, values);
  });
}

TCNUM_ENTRY Status cudaLaunchKernel(const void* function, Dim3 grid, Dim3 block, void** values,
                                    std::size_t shared_bytes, Stream* stream) {
  const Configuration given{grid, block, shared_bytes, stream};
  return cudaLaunchKernelExC(&given, function, values);
}

// NOLINTBEGIN(bugprone-reserved-identifier): nvcc writes the calls of these.
TCNUM_ENTRY unsigned __cudaPushCallConfiguration(Dim3 grid, Dim3 block, std::size_t shared_bytes,
                                                 Stream* stream) {
  pending_configurations.push_back({grid, block, shared_bytes, stream});
  return 0;
}

TCNUM_ENTRY Status __cudaPopCallConfiguration(Dim3* grid, Dim3* block, std::size_t* shared_bytes,
                                              Stream** stream) {
  return serve([&] {
    require(!pending_configurations.empty(), Status::invalid_configuration);
    const Configuration& last = pending_configurations.back();
    *grid = last.grid;
    *block = last.block;
    *shared_bytes = last.shared_bytes;
    *stream = last.stream;
    pending_configurations.pop_back();
  });
}
// NOLINTEND(bugprone-reserved-identifier)

/// A kernel's handle is its function's address.
TCNUM_ENTRY Status cudaGetKernel(const void** place, const void* function) {
  return serve([&] { give(place, function); });
}

TCNUM_ENTRY Status cudaFuncGetAttributes(FunctionAttributes* place, const void* function) {
  return serve([&] {
    const Kernel& kernel = find_kernel(function);
    give(place, {.shared_bytes = kernel.signature().shared_bytes,
                 .most_threads = kernel.signature().most_threads,
                 .ptx_capability = kernel.capability,
                 .capability = emulated_gpu().card.capability,
                 .dynamic_shared_bytes = static_cast<int>(dynamic_shared_limit(kernel))});
  });
}

TCNUM_ENTRY Status cudaFuncSetAttribute(const void* function, int attribute, int value) {
  constexpr int dynamic_shared_bytes = 8;
  constexpr int carveout = 9;
  constexpr int large_clusters = 14;
  constexpr int scheduling = 15;
  return serve([&] {
    Kernel& kernel = find_kernel(function);
    if (attribute == dynamic_shared_bytes) {
      require(value >= 0 &&
              kernel.signature().shared_bytes + value <= emulated_gpu().card.shared_bytes_per_block);
      kernel.dynamic_shared_bytes = value;
    } else if (attribute == large_clusters) {
      kernel.has_large_clusters = value != 0;
    } else if (attribute != carveout && attribute != scheduling) {
      fail("the attribute ", attribute,
           " of cudaFuncSetAttribute is not emulated; give a cluster's size at the launch");
    }
  });
}

TCNUM_ENTRY Status cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* place, const void* function,
                                                                 int threads, std::size_t shared_bytes) {
  return serve([&] { give(place, resident_blocks(find_kernel(function), threads, shared_bytes)); });
}

TCNUM_ENTRY Status cudaOccupancyMaxActiveClusters(int* place, const void* function,
                                                  const Configuration* given) {
  return serve([&] {
    require(given != nullptr && given->cluster().value_or(Dim3()).size() > 0);
    const auto threads = static_cast<std::int64_t>(given->block.size());
    const int blocks = resident_blocks(find_kernel(function), threads, given->shared_bytes);
    stand_in::assume("a cluster is taken to fit on any of the multiprocessors");
    give(place, blocks * emulated_gpu().card.multiprocessors /
                    static_cast<int>(given->cluster().value_or(Dim3()).size()));
  });
}

}  // namespace tcnum::detail::cudart
