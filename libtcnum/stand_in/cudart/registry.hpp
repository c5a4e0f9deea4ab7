// The kernels and variables that a program registers as it is loaded. Their PTX is read on first use.
#pragma once

#include <optional>
#include <span>

#include "stand_in/cudart/status.hpp"

namespace tcnum::detail::cudart {

struct Kernel {
  ptx::Module module;
  std::string symbol;
  std::string name;    ///< As in its source, without its arguments and those of its template.
  int capability = 0;  ///< Of its PTX.
  bool is_bypassed = false;
  // What cudaFuncSetAttribute() has allowed.
  std::optional<std::size_t> dynamic_shared_bytes = {};
  bool has_large_clusters = false;

  const ptx::Signature& signature() const { return module.signature(symbol); }
};

/// By the address that the program knows it by. Reports a failure if it has no PTX.
Kernel& find_kernel(const void* function);
std::span<std::byte> find_variable(const void* symbol);

/// Gives each variable its first value again, and each kernel its first attributes.
void reset_modules();

}  // namespace tcnum::detail::cudart
