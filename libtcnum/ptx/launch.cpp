#include "ptx/launch.hpp"

namespace tcnum::ptx::detail {
namespace {

std::string sizes_of(const Dim3& size) { return concat(size.x, " x ", size.y, " x ", size.z); }

std::optional<Dim3> declared(const Function& kernel, std::string_view directive) {
  const auto found = kernel.directives.find(directive);
  if (found == kernel.directives.end()) return std::nullopt;
  const auto size = [&](std::size_t axis) {
    return static_cast<std::uint32_t>(axis < found->second.size() ? found->second[axis] : 1);
  };
  return Dim3{size(0), size(1), size(2)};
}

class LaunchCheck {
 public:
  LaunchCheck(const Function& kernel, const Location& location) : kernel_(kernel), location_(location) {}

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail(location_, ": the kernel ", kernel_.name, " cannot be launched: ", parts...);
  }

  void check_sizes(const char* name, const Dim3& size, const Dim3& most) const {
    if (size.x == 0 || size.y == 0 || size.z == 0 || size.x > most.x || size.y > most.y || size.z > most.z)
      refuse("its ", name, " is ", sizes_of(size), ", and must be from 1 x 1 x 1 to ", sizes_of(most));
  }

  void check_block(const Dim3& block) const {
    check_sizes("block", block, {1024, 1024, 64});
    const std::uint64_t most = most_threads_of(kernel_);
    if (block.size() > most) refuse("its block has ", block.size(), " threads, and the limit is ", most);
    if (const auto required = declared(kernel_, "reqntid"); required && *required != block)
      refuse("its block is ", sizes_of(block), ", but it was compiled for ", sizes_of(*required));
  }

  std::optional<Dim3> cluster_of(const Launch& launch, const Card& card) const {
    const std::optional<Dim3> required = declared(kernel_, "reqnctapercluster");
    const std::optional<Dim3> cluster = launch.cluster ? launch.cluster : required;
    if (!cluster) {
      if (kernel_.directives.contains("explicitcluster")) refuse("it needs the size of its clusters");
      return std::nullopt;
    }
    check_sizes("cluster", *cluster, {16, 16, 16});
    if (required && *required != *cluster)
      refuse("its cluster is ", sizes_of(*cluster), ", but it was compiled for ", sizes_of(*required));
    const std::uint64_t most = std::min<std::uint64_t>(
        declared(kernel_, "maxclusterrank").value_or(Dim3{16}).x, card.capability < 90 ? 1 : 16);
    if (cluster->size() > most)
      refuse("its cluster has ", cluster->size(), " blocks, and the limit on sm_", card.capability, " is ",
             most);
    const Dim3& grid = launch.grid;
    if (grid.x % cluster->x != 0 || grid.y % cluster->y != 0 || grid.z % cluster->z != 0)
      refuse("its grid of ", sizes_of(grid), " is not made of whole clusters of ", sizes_of(*cluster));
    return cluster;
  }

  std::vector<std::byte> parameters_of(const Program& program, const std::vector<Argument>& arguments) const {
    const std::vector<Parameter>& parameters = program.signature.parameters;
    if (arguments.size() != parameters.size())
      refuse("it takes ", parameters.size(), " arguments, and not ", arguments.size());
    std::vector<std::byte> bytes(program.parameter_bytes);
    for (std::size_t n = 0; n < arguments.size(); ++n) {
      if (arguments[n].bytes.size() != parameters[n].bytes)
        refuse("its argument ", n, " has ", arguments[n].bytes.size(), " bytes, but the parameter is a .",
               parameters[n].type, " of ", parameters[n].bytes);
      std::ranges::copy(arguments[n].bytes, bytes.data() + program.parameter_offsets[n]);
    }
    return bytes;
  }

 private:
  const Function& kernel_;
  const Location& location_;
};

}  // namespace

int most_threads_of(const Function& kernel) {
  return static_cast<int>(
      std::min<std::uint64_t>(declared(kernel, "maxntid").value_or(Dim3{1024}).size(), 1024));
}

Grid grid_of(const Program& program, const Function& kernel, const Card& card, const Launch& launch,
             const std::vector<Argument>& arguments) {
  const LaunchCheck check(kernel, program.origins.front().location);
  check.check_sizes("grid", launch.grid, {0x7FFFFFFF, 65535, 65535});
  check.check_block(launch.block);
  const std::size_t own = program.signature.shared_bytes;
  if (launch.shared_bytes > card.shared_bytes_per_block ||
      own + launch.shared_bytes > card.shared_bytes_per_block)
    check.refuse("it needs ", own + launch.shared_bytes, " bytes of shared memory, and the limit on sm_",
                 card.capability, " is ", card.shared_bytes_per_block);
  const std::optional<Dim3> cluster = check.cluster_of(launch, card);
  return {program,
          card,
          launch.grid,
          launch.block,
          cluster.value_or(Dim3{}),
          cluster.has_value(),
          static_cast<std::uint32_t>(launch.shared_bytes),
          check.parameters_of(program, arguments),
          launch.detects_races};
}

}  // namespace tcnum::ptx::detail
