#include "stand_in/cudart/registry.hpp"

#include <cxxabi.h>
#include <dlfcn.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <mutex>
#include <set>
#include <unordered_map>

#include "stand_in/cudart/fatbin.hpp"
#include "stand_in/cudart/memory.hpp"
#include "stand_in/cudart/streams.hpp"

namespace tcnum::detail::cudart {
namespace {

using stand_in::emulated_gpu;

/// "void ns::f<int>(int)" becomes "ns::f".
std::string source_name(const char* symbol) {
  const std::unique_ptr<char, decltype(&std::free)> whole(
      abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), std::free);
  if (!whole || !std::string_view(symbol).starts_with("_Z")) return symbol;
  std::string name = whole.get();
  constexpr std::string_view unnamed = "(anonymous namespace)::";
  for (std::size_t place = 0; (place = name.find(unnamed)) != std::string::npos;)
    name.erase(place, unnamed.size());
  name.resize(std::min(name.find_first_of("<("), name.size()));
  return name.starts_with("void ") ? name.substr(5) : name;
}

/// The device code of one source file, or of several that were linked.
struct Fatbin {
  struct Part {
    ptx::Module module;
    int capability;
    bool is_bypassed;
  };

  struct Variable {
    std::span<std::byte> memory;
    std::vector<std::byte> first_value;
  };

  const std::vector<Part>& load() {
    if (parts) return *parts;
    const stand_in::EmulatedGpu& gpu = emulated_gpu();
    std::vector<Part> loaded;
    for (const EmbeddedPtx& each : find_ptx(wrapper, gpu.card.capability))
      loaded.push_back({ptx::Module(each.text, {.gpu = gpu.name}), each.capability, each.is_bypassed});
    for (const Part& part : loaded) {
      for (const std::string& name : part.module.variables()) {
        const std::span<std::byte> memory = part.module.variable(name);
        variables.push_back({memory, {memory.begin(), memory.end()}});
      }
    }
    return parts.emplace(std::move(loaded));
  }

  [[noreturn]] void refuse(const char* symbol) const {
    Dl_info place{};
    const std::string file =
        dladdr(wrapper, &place) != 0 ? std::filesystem::path(place.dli_fname).filename() : "";
    const int capability = emulated_gpu().card.capability;
    stand_in::report_failure(
        file.starts_with("libtorch")
            ? concat(
                  "PyTorch launches its own kernel ", source_name(symbol),
                  ", which has no PTX; install tcnum in this Python, and if it is there, the operator is not "
                  "emulated")
            : concat(file, " has no PTX of ", source_name(symbol), " for sm_", capability,
                     "; compile it with -arch=sm_", capability, ", or add -gencode arch=compute_", capability,
                     ",code=compute_", capability));
    throw Refusal(Status::no_kernel_image);
  }

  const void* wrapper = nullptr;
  std::optional<std::vector<Part>> parts = {};
  std::vector<Variable> variables = {};
  std::vector<const void*> addresses = {};  ///< Of its kernels and variables, as the program knows them.
};

class Registry {
 public:
  void add(Fatbin* fatbin, const void* address, const char* symbol) {
    const std::lock_guard lock(mutex_);
    // Several files may have the same instance of a template.
    if (entries_.try_emplace(address, Entry{fatbin, symbol}).second) fatbin->addresses.push_back(address);
  }

  void remove(const Fatbin& fatbin) {
    const std::lock_guard lock(mutex_);
    for (const void* address : fatbin.addresses) {
      device_memory().remove(entries_.at(address).variable.data(), false, false);
      entries_.erase(address);
    }
  }

  void reset() {
    const std::lock_guard lock(mutex_);
    std::set<Fatbin*> fatbins;
    for (auto& [address, entry] : entries_) {
      entry.kernel.reset();
      fatbins.insert(entry.fatbin);
    }
    for (Fatbin* const fatbin : fatbins) {
      for (const auto& [memory, value] : fatbin->variables) std::ranges::copy(value, memory.begin());
    }
  }

  Kernel& kernel(const void* address) {
    const std::lock_guard lock(mutex_);
    Entry& entry = at(address, Status::invalid_function);
    if (entry.kernel) return *entry.kernel;
    for (const auto& [module, capability, is_bypassed] : entry.fatbin->load()) {
      if (std::ranges::count(module.kernels(), entry.symbol) == 0) continue;
      entry.kernel = std::make_unique<Kernel>(
          Kernel{module, entry.symbol, source_name(entry.symbol), capability, is_bypassed});
      return *entry.kernel;
    }
    entry.fatbin->refuse(entry.symbol);
  }

  std::span<std::byte> variable(const void* address, MemoryType type) {
    const std::lock_guard lock(mutex_);
    Entry& entry = at(address, Status::invalid_symbol);
    if (!entry.variable.empty()) return entry.variable;
    for (const Fatbin::Part& part : entry.fatbin->load()) {
      if (std::ranges::count(part.module.variables(), entry.symbol) == 0) continue;
      entry.variable = part.module.variable(entry.symbol);
      device_memory().add(
          {entry.variable.data(), entry.variable.size(), type, false, source_name(entry.symbol)});
      return entry.variable;
    }
    entry.fatbin->refuse(entry.symbol);
  }

 private:
  struct Entry {
    Fatbin* fatbin;
    const char* symbol;
    std::unique_ptr<Kernel> kernel = {};
    std::span<std::byte> variable = {};
  };

  Entry& at(const void* address, Status otherwise) {
    const auto found = entries_.find(address);
    require(found != entries_.end(), otherwise);
    return found->second;
  }

  std::mutex mutex_;
  std::unordered_map<const void*, Entry> entries_;
};

Registry& registry() { return stand_in::immortal<Registry>(); }

std::byte* part_of_variable(const void* symbol, std::size_t offset, std::size_t bytes) {
  const std::span<std::byte> whole = find_variable(symbol);
  require(offset <= whole.size() && bytes <= whole.size() - offset);
  return whole.data() + offset;
}

}  // namespace

Kernel& find_kernel(const void* function) { return registry().kernel(function); }

std::span<std::byte> find_variable(const void* symbol) {
  return registry().variable(symbol, MemoryType::device);
}

void reset_modules() { registry().reset(); }

// NOLINTBEGIN(bugprone-reserved-identifier): nvcc writes the calls of these.
TCNUM_ENTRY Fatbin* __cudaRegisterFatBinary(const void* wrapper) { return new Fatbin{wrapper}; }
TCNUM_ENTRY void __cudaRegisterFatBinaryEnd(Fatbin* /*fatbin*/) {}
TCNUM_ENTRY char __cudaInitModule(Fatbin* /*fatbin*/) { return 1; }

TCNUM_ENTRY void __cudaUnregisterFatBinary(Fatbin* fatbin) {
  registry().remove(*fatbin);
  delete fatbin;
}

TCNUM_ENTRY void __cudaRegisterFunction(Fatbin* fatbin, const void* function, const char* /*name*/,
                                        const char* symbol) {
  registry().add(fatbin, function, symbol);
}

TCNUM_ENTRY void __cudaRegisterVar(Fatbin* fatbin, const void* variable, const char* /*name*/,
                                   const char* symbol) {
  registry().add(fatbin, variable, symbol);
}

/// The host's code reaches such a variable through `pointer`, with no call.
TCNUM_ENTRY void __cudaRegisterManagedVar(Fatbin* fatbin, void** pointer, const char* /*name*/,
                                          const char* symbol) {
  registry().add(fatbin, pointer, symbol);
  serve([&] { *pointer = registry().variable(pointer, MemoryType::managed).data(); });
  registry().add(fatbin, *pointer, symbol);
}
// NOLINTEND(bugprone-reserved-identifier)

TCNUM_ENTRY Status cudaGetSymbolAddress(void** place, const void* symbol) {
  return serve([&] { give(place, find_variable(symbol).data()); });
}
TCNUM_ENTRY Status cudaGetSymbolSize(std::size_t* place, const void* symbol) {
  return serve([&] { give(place, find_variable(symbol).size()); });
}
TCNUM_ENTRY Status cudaMemcpyToSymbol(const void* symbol, const void* from, std::size_t bytes,
                                      std::size_t offset, Direction direction) {
  return serve_waiting([&] { copy(part_of_variable(symbol, offset, bytes), from, bytes, direction); });
}
TCNUM_ENTRY Status cudaMemcpyFromSymbol(void* to, const void* symbol, std::size_t bytes, std::size_t offset,
                                        Direction direction) {
  return serve_waiting([&] { copy(to, part_of_variable(symbol, offset, bytes), bytes, direction); });
}

}  // namespace tcnum::detail::cudart
